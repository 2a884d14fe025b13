"""`echoform convert`."""

from pathlib import Path

from echoform.cli.arguments import ALL_PACKETS, DEFAULT_READING, Choosing, Reading


def convert(
    capture: Path,
    out: Path,
    /,
    *,
    force: bool = False,
    json: bool = False,
    choice: Choosing = ALL_PACKETS,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Write a capture as HDF5, NPZ or MAT. It reads back equal.

    Parameters
    ----------
    capture
        A capture file, or an Infineon recording folder.
    out
        The .h5, .npz or .mat file to write.
    force
        Replace it if it exists.
    json
        Print one JSON object.
    """
    from echoform import formats
    from echoform.cli import output
    from echoform.errors import EchoformError

    formats.check_output(out, force)
    if out.exists() and capture.exists() and out.samefile(capture):
        raise EchoformError("it is the capture itself", "Choose another name.", out)
    with output.progress() as progress:
        progress.add_task("Converting", total=None)
        source = formats.open_chosen(capture, reading, vars(choice))
        formats.write(source, out, force)
    first = next(source.chunks())
    rows = f"{first.AXES[0]}s"
    if json:
        result = {"format": source.format, "out": out, rows: len(source)}
        output.print_json(result | {"skipped": first.skipped, "notes": first.notes})
        return
    output.say(f"Wrote {len(source):,} {rows} to {out}")
    for reason, count in first.skipped.items():
        output.say(f"Skipped: {reason} ({count:,})")
    for note in first.notes:
        output.say(f"Note: {note}")
