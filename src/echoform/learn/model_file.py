"""The model file: safetensors with arrays, an ONNX graph, and a card that tells its story."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from echoform.errors import FormatError, MismatchError, first_problem

VERSION = 1
_CARD, _GRAPH = "echoform", "onnx"


class Card(BaseModel):
    version: int = VERSION
    task: str
    arch: str
    settings: dict[str, Any]
    radio: dict[str, Any]
    chart: str | None = None
    training_takes: list[list[str]]  # the marks of each: see `echoform.learn.marks`
    validation_takes: list[list[str]]  # not trained on, but the weights were picked by them
    simulated: bool  # it was trained on no real take with people
    scores: dict[str, float | None]  # on the validation takes

    def is_unvalidated_on(self, simulated: bool, allowed: bool, remedy: str) -> bool:
        """A model that knows only simulations is refused on a real capture, unless `allowed`."""
        if (is_unvalidated := self.simulated and not simulated) and not allowed:
            raise MismatchError(
                "it is a real capture and the model was trained only on simulation, so the "
                "result would look right and mean nothing",
                f"{remedy}, or add --unvalidated to run it anyway.",
            )
        return is_unvalidated


@dataclass(frozen=True)
class ModelFile:
    card: Card
    arrays: dict[str, np.ndarray]  # named "group/name"
    graph: bytes

    def group(self, name: str) -> dict[str, np.ndarray]:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}

    def write(self, path: Path) -> None:
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        arrays[_GRAPH] = np.frombuffer(self.graph, np.uint8)
        path.write_bytes(save(arrays, {_CARD: self.card.model_dump_json()}))

    @classmethod
    def read(cls, path: Path, task: str) -> ModelFile:
        remedy = f"Give a file that `echoform {task} train` wrote."
        path.open("rb").close()  # for the usual message when it is missing or a folder
        try:
            with safe_open(path, "np") as file:
                fields = json.loads((file.metadata() or {})[_CARD])
                if fields["version"] != VERSION:
                    cause = f"it is a model file of version {fields['version']}"
                    raise FormatError(cause, "Upgrade echoform to use it.", path)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            graph = arrays.pop(_GRAPH).tobytes()
            card = Card(**fields)
        except ValidationError as error:
            raise FormatError(
                f"its card is damaged ({first_problem(error)})", remedy, path
            ) from None
        except SafetensorError, KeyError, ValueError, TypeError:
            raise FormatError("it is not a whole echoform model", remedy, path) from None
        if card.task != task:
            raise MismatchError(f"it is a model for {card.task}", remedy, path)
        return cls(card, arrays, graph)

    def session(self) -> Any:
        """The graph, ready to run on one core."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and read at import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # The graph takes each weight for a file of that name: see `echoform.learn.export`.
        weights = self.group("weights")
        arrays = [a.astype(np.float32) if a.dtype.kind == "f" else a for a in weights.values()]
        options.add_external_initializers_from_files_in_memory(
            list(weights), arrays, [array.nbytes for array in arrays]
        )
        damaged = FormatError("its network is damaged", "Copy or train the model again.")
        if not all(np.isfinite(array).all() for array in arrays):
            raise damaged
        try:
            return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])
        except Exception:  # onnxruntime's errors share no base class
            raise damaged from None
