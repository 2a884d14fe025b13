"""Reading speed and memory beside csiread, and streaming of large files: docs/formats.md.

Usage: python benchmarks/reading.py SCRATCH_FOLDER [--megabytes 100] [--only NAME]
       [--peer PYTHON] [--stream [h5 npz mat]]

It needs `pip install csiread==1.4.1` and Linux. Files are made by the tests' encoders. Each
measurement is a fresh process; the readers take turns, and the least CPU time counts.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import capture_writers as writers

# The file, and the csiread reader with all that it has to be told.
CASES = {
    "intel5300": "Intel(path, 3, 2, if_report=False)",
    "intel5300 with frames": "Intel(path, 3, 1, if_report=False)",
    "atheros": "Atheros(path, 3, 2, if_report=False)",
    "nexmon bcm43455c0": "Nexmon(path, '43455c0', 80, if_report=False)",
    "nexmon bcm4366c0": "Nexmon(path, '4366c0', 80, if_report=False)",
    "esp32 tool": "ESP32(path, if_report=False)",
    "picoscenes 5300": "Picoscenes(path, {'CSI': (30, 3, 2)}, if_report=False)",
    "picoscenes 9300": "Picoscenes(path, {'CSI': (56, 3, 2)}, if_report=False)",
    "picoscenes ax200": "Picoscenes(path, {'CSI': (56, 2, 2)}, if_report=False)",
    "esp32 esp-csi": None,
    "ruview": None,
    "feitcsi": None,
    "infineon": None,
    "dca1000": None,
}
MEASURE = """
import json, sys, time
{imports}
def peak():
    return next(int(line.split()[1]) for line in open('/proc/self/status') if 'VmHWM' in line)
path, before, start = sys.argv[1], peak(), time.process_time()
{read}
print(json.dumps([len(samples), time.process_time() - start, (peak() - before) / 1024]))
"""
OURS = {
    "python": sys.executable,
    "imports": "from echoform import read",
    "read": "samples = read(path).samples",
}
THEIRS = "r = csiread.{}; r.read(); samples = r.raw['CSI']['CSI'] if hasattr(r, 'raw') else r.csi"
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def write_file(name, folder, megabytes):
    path, header = folder / "capture.bin", b""
    if name == "infineon":
        frames = writers.noise((1, 3, 64, 128), 2048).real + 2048
        adc = frames.astype("u2").repeat(megabytes * 10**6 // (2 * frames.size), axis=0)
        shape = {"num_chirps_per_frame": 64, "num_samples_per_chirp": 128}
        return writers.write_infineon(folder / "recording", adc, **shape) / "radar.npy"
    if name == "dca1000":
        path.with_suffix(".cfg").write_text(writers.ti_cfg(samples=256, loops=64))
        body = writers.dca1000_bytes(writers.noise((2, 8, 64, 256), 2000))
    else:
        file = writers.WIFI_FILES[name](500, 0)
        header, body = file.header, b"".join(file.records)
    with path.open("wb") as out:
        out.write(header)
        for _ in range(round(megabytes * 1e6 / len(body))):
            out.write(body)
    return path


def measure(path, code):
    command = [code["python"], "-c", MEASURE.format(**code), path]
    return json.loads(subprocess.check_output(command, env=ENVIRONMENT))


def compare(name, path, repeats, peer):
    readers = [OURS]
    if CASES[name]:
        read = THEIRS.format(CASES[name])
        readers.append({"python": peer, "imports": "import csiread", "read": read})
    in_turn = [[measure(path, code) for code in readers] for _ in range(repeats)]
    best = [min(runs, key=lambda run: run[1]) for runs in zip(*in_turn, strict=True)]
    if best[0][0] != best[-1][0]:
        raise SystemExit(f"{name}: echoform read {best[0][0]} packets and csiread {best[1][0]}")
    cells = [f"{rows / seconds:,.0f} | {memory:.0f}" for rows, seconds, memory in best]
    cells.append(f"{best[1][1] / best[0][1]:.1f}x" if CASES[name] else " | | ")
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def run_command(name, *arguments):
    code = (
        "import sys; from echoform.cli import main; status = main(sys.argv[1:]);"
        "print(open('/proc/self/status').read()); sys.exit(status)"
    )
    before = os.times()
    text = subprocess.check_output([sys.executable, "-c", code, *arguments], env=ENVIRONMENT)
    *_, user, system, elapsed = (b - a for a, b in zip(before, os.times(), strict=True))
    peak = int(text.split(b"VmHWM:")[1].split()[0]) / 1024
    command = " ".join([arguments[0], *(path.name for path in arguments[1:])])
    figures = f"{user:.2f} | {system:.2f} | {elapsed:.2f} | {peak:.0f}"
    print(f"| {name} | {command} | {figures} |", flush=True)


def stream(name, path, suffixes):
    run_command(name, "inspect", path)
    for suffix in suffixes:
        out = path.with_name(f"out.{suffix}")
        run_command(name, "convert", path, out)
        run_command(name, "inspect", out)
        out.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has csiread")
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--stream", nargs="*", help="time inspect, and convert to these suffixes")
    arguments = parser.parse_args()
    if arguments.stream is not None:
        print("| File | Command | User s | System s | Elapsed s | MiB |\n" + "|---" * 6 + "|")
    else:
        print("| File | Rows/s | MiB | csiread rows/s | csiread MiB | Speed |\n" + "|---" * 6 + "|")
    for name in arguments.only or CASES:
        with TemporaryDirectory(dir=arguments.scratch) as folder:
            path = write_file(name, Path(folder), arguments.megabytes)
            if arguments.stream is not None:
                stream(name, path, arguments.stream)
            else:
                compare(name, path, arguments.repeats, arguments.peer)


if __name__ == "__main__":
    main()
