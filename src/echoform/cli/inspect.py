"""`echoform inspect`."""

from pathlib import Path

from echoform.cli.arguments import ALL_PACKETS, DEFAULT_READING, Choosing, Reading


def inspect(
    capture: Path,
    /,
    *,
    report: Path | None = None,
    force: bool = False,
    json: bool = False,
    choice: Choosing = ALL_PACKETS,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Show what is in a capture, what is wrong with it, and what to do about that.

    Parameters
    ----------
    capture
        A capture file, or an Infineon recording folder.
    report
        Also write this HTML page, with pictures of the signal.
    force
        Replace the page if it exists.
    json
        Print one JSON object.
    """
    from echoform.cli import output
    from echoform.files import check_report, writing
    from echoform.formats import open_chosen
    from echoform.inspection.facts import as_json, as_rows
    from echoform.inspection.problems import find_problems
    from echoform.inspection.summary import Summary

    if report:
        check_report(report, force)
    with output.progress() as progress:
        task = progress.add_task("Reading", total=None)
        source = open_chosen(capture, reading, vars(choice))
        progress.update(task, total=len(source))
        summary = Summary(source, lambda rows: progress.advance(task, rows))
    if report:
        from echoform.inspection.pictures import build_report

        with writing(report, force) as draft:
            build_report(capture.resolve().name, source, summary).write(draft)
    if json:
        output.print_json(as_json(summary) | {"report": report})
        return
    output.print_table(as_rows(summary))
    problems = find_problems(summary)
    output.say("\nProblems" if problems else "\nNo problem found.")
    for problem in problems:
        output.say(f"- {problem.what}\n  {problem.remedy}")
    if report:
        output.say(f"\nWrote {report}")
