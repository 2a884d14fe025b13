"""Printing: results go to stdout, progress and warnings to stderr."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table

# Users' text, such as a file name with brackets, is never read as markup.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def printable(text: str) -> str:
    """Without the control characters by which text from a file could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def say(text: str = "") -> None:
    stdout.print(printable(text), soft_wrap=True)


def warn(text: str) -> None:
    stderr.print(printable(text), style="yellow", soft_wrap=True)


def print_json(result: Mapping[str, Any]) -> None:
    """One JSON object on one line. NaN and infinity, which JSON lacks, become null."""
    print(json.dumps(_plain(result), allow_nan=False), flush=True)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    table = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    for column in table.columns:
        column.overflow = "fold"
    stdout.print(table)


def progress() -> Progress:
    """Progress bars on a terminal's stderr. Use it in a `with`, then `add_task` or `track`."""
    return Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    )


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value
