"""Sense people with radio."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from echoform.errors import EchoformError

if TYPE_CHECKING:
    from echoform.capture import (
        CirCapture,
        CirRadio,
        FmcwCapture,
        FmcwRadio,
        WifiCapture,
        WifiRadio,
    )
    from echoform.formats import open_capture, read, write

__all__ = [
    "CirCapture",
    "CirRadio",
    "EchoformError",
    "FmcwCapture",
    "FmcwRadio",
    "WifiCapture",
    "WifiRadio",
    "open_capture",
    "read",
    "write",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that printing the help does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'echoform' has no attribute {name!r}")
    home = "formats" if name in ("open_capture", "read", "write") else "capture"
    return getattr(import_module(f"echoform.{home}"), name)
