"""A PyTorch network as the weights and the ONNX graph of a model file."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from echoform.learn.model_file import ModelFile


def weight_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    """What was learnt, in half precision, and the buffers as they are."""
    weights = network.state_dict() | {n: t.detach().half() for n, t in network.named_parameters()}
    return {f"weights/{name}": tensor.numpy() for name, tensor in weights.items()}


def load_weights(network: nn.Module, file: ModelFile) -> None:
    network.load_state_dict({name: torch.tensor(a) for name, a in file.group("weights").items()})


def onnx_graph(
    network: nn.Module,
    inputs: Mapping[str, Tensor],
    first_axes: Mapping[str, str],
    outputs: Sequence[str] | None = None,
) -> bytes:
    """Trace `network` on example `inputs`, which are given by name and in order.

    `first_axes` names the first axis of each input and output that may have any length.
    The graph only names its weights, so that a file holds them once, as `weight_arrays`.
    """
    import onnx  # loading weights does without it

    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: axis} for name, axis in first_axes.items()},
            export_params=False,
            do_constant_folding=False,  # it would rename the weights
            opset_version=18,
            dynamo=False,  # that exporter unrolls an LSTM to the example's length
        )
    model = onnx.load_from_string(graph.getvalue())
    for value in [value for value in model.graph.input if value.name not in inputs]:
        model.graph.input.remove(value)
        model.graph.initializer.add(
            name=value.name,
            data_type=value.type.tensor_type.elem_type,
            dims=[axis.dim_value for axis in value.type.tensor_type.shape.dim],
            data_location=onnx.TensorProto.EXTERNAL,
        ).external_data.add(key="location", value=value.name)
    return model.SerializeToString()
