"""Reading captures. The format is found from the content, never from the name."""

from os import PathLike
from pathlib import Path
from typing import Any

from echoform.errors import EchoformError, FormatError
from echoform.formats.assemble import ParsedSource
from echoform.formats.intel5300 import Intel5300Parser
from echoform.formats.source import Source
from echoform.options import ReadOptions


def open_capture(path: str | PathLike[str], **options: Any) -> Source:
    """Open a capture of any size. The options are those of `echoform.options.ReadOptions`."""
    path, settings = Path(path), ReadOptions(**options)
    with path.open("rb") as file:
        head = file.read(1 << 16)
    if not head:
        raise FormatError("it is empty", "Record again.", path)
    if head.startswith(b"\x89HDF"):
        from echoform.formats import hdf5, stored

        header, arrays = hdf5.open_arrays(path)
        if header is not None:
            return stored.open_stored("hdf5", header, arrays)
    if len(Intel5300Parser().feed(head, last=True)):
        return ParsedSource(path, lambda: Intel5300Parser(settings))
    raise FormatError("it is not a capture that echoform knows", "", path)


def read(path: str | PathLike[str], **options: Any) -> Any:
    """Read a whole capture: a `WifiCapture`, `FmcwCapture` or `CirCapture`."""
    try:
        return open_capture(path, **options).read()
    except EchoformError as error:
        error.path = error.path or path
        raise
