"""Many arrays as one table, from which a batch is gathered in a single step."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import torch
from torch import Tensor

_SHARE_OF_A_GPU = 0.6  # of its free memory


class Rows:
    """It lies on a GPU that has room for it, and else in a nameless file in `folder`."""

    def __init__(self, arrays: Iterable[np.ndarray], folder: Path, device: torch.device):
        lengths = []
        with TemporaryFile(dir=folder) as file:
            for array in arrays:
                file.write(np.ascontiguousarray(array).data)
                lengths.append(len(array))
            file.write(np.zeros_like(array, shape=(1, *array.shape[1:])).data)
            file.flush()
            whole = np.memmap(file, array.dtype).reshape(-1, *array.shape[1:])
        self._rows, self._device = torch.from_numpy(whole), device
        if device.type == "cuda":
            fits = whole.nbytes < _SHARE_OF_A_GPU * torch.cuda.mem_get_info(device)[0]
            self._rows = self._rows.to(device) if fits else self._rows
        self.lengths = np.array([*lengths, 0])  # array -1 is an empty one
        self._starts = self.lengths.cumsum() - self.lengths

    def read(
        self, arrays: np.ndarray, firsts: np.ndarray, strides: np.ndarray, count: int
    ) -> Tensor:
        """[count, *arrays.shape, ...]: rows of each array, and zeros past its end."""
        plan = np.array([self._starts[arrays], self.lengths[arrays], firsts, strides])
        start, length, first, stride = torch.from_numpy(plan).to(self._rows.device).flatten(1)
        rows = first + stride * torch.arange(count, device=first.device)[:, None]
        rows = torch.where(rows < length, start + rows, len(self._rows) - 1)
        values = self._rows.index_select(0, rows.flatten())
        return values.unflatten(0, (count, *arrays.shape)).to(self._device)
