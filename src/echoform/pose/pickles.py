"""Reading DensePose's pickles of NumPy arrays without running anything that they name."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from echoform.errors import FormatError


class _Notes:
    """Stands in for a NumPy class, and only notes what it was called and filled with."""

    state: Any = None

    def __init__(self, *arguments: Any):
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Mapping(dict):
    """Stands in for an OrderedDict, which may carry attributes."""


def _as_bytes(text: str, encoding: str) -> bytes:
    return text.encode("latin1")


_STAND_INS: dict[str, Any] = {
    "numpy.dtype": _Notes,
    "numpy.ndarray": _Notes,
    "numpy.core.multiarray._reconstruct": _Notes,
    "numpy.core.multiarray.scalar": _Notes,
    "numpy.core.numeric._frombuffer": _Notes,
    "collections.OrderedDict": _Mapping,
    "_codecs.encode": _as_bytes,
}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get(f"{module}.{name}".replace("numpy._core", "numpy.core")):
            return lambda *arguments: stand_in(*arguments)  # so that it cannot alter the class
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _text(value: Any) -> Any:
    return value.decode("latin1") if isinstance(value, bytes) else value


def _array(notes: _Notes) -> np.ndarray:
    if notes.state:
        _, shape, kind, is_fortran, data = notes.state
        order = "F" if is_fortran else "C"
    elif len(notes.arguments) == 2:  # a single number
        (kind, data), shape, order = notes.arguments, (), "C"
    else:
        data, kind, shape, order = notes.arguments
    code = _text(kind.state[1]) + _text(kind.arguments[0])
    if not re.fullmatch(r"[<>|=][fiub][1248]", code):
        raise ValueError(f"it holds an array of type {code}")
    return np.frombuffer(data, code).reshape(shape, order=order)  # type: ignore[call-overload]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_text(key): _plain(item) for key, item in value.items()}
    return _array(value) if isinstance(value, _Notes) else value


def read_entry(path: Path, key: str, remedy: str) -> Any:
    """One entry of a pickled dictionary: an array, or a dictionary of them."""
    with path.open("rb") as file:
        try:
            return _plain(_Reader(file, encoding="bytes").load())[key]
        except KeyError:
            raise FormatError(f"it has no entry {key!r}", remedy, path) from None
        except Exception as error:  # damaged pickles raise errors of nearly every kind
            cause = f"it is not a whole pickle of arrays ({error})"
            raise FormatError(cause, remedy, path) from None
