"""Holding more arrays than fit in memory."""

import mmap
import pickle
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

_ALIGNMENT = 64


def on_disk[Item](items: Iterable[Item], folder: Path | None) -> list[Item]:
    """Copies of the items whose arrays are read-only views of one nameless file in `folder`.

    The system reads in what is used, and frees the file with the last view, or after a kill.
    """
    outlines = []
    with TemporaryFile(dir=folder) as file:
        for item in items:
            # Pickling only takes the item apart: the outline never leaves this process.
            buffers: list[pickle.PickleBuffer] = []
            outline, spans = pickle.dumps(item, 5, buffer_callback=buffers.append), []
            for buffer in buffers:
                start = file.seek(-file.tell() % _ALIGNMENT, 1)
                spans.append(slice(start, start + file.write(buffer.raw())))
            outlines.append((outline, spans))
        file.write(b"\0")  # an empty file cannot be mapped
        file.flush()
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return [pickle.loads(outline, buffers=[whole[s] for s in spans]) for outline, spans in outlines]
