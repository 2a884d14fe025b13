"""The `fast` network to and from its model file."""

import numpy as np
import torch

from echoform.errors import FormatError
from echoform.pose.detect import STREAMS
from echoform.pose.installation import Installation
from echoform.pose.model import PoseModel
from echoform.pose.network import FastNetwork, Size


def installed(
    network: FastNetwork, installation: Installation, room: int
) -> tuple[dict[str, np.ndarray], bytes]:
    """The arrays and the graph of a model file."""
    network.install(installation.layouts[room])
    # The graph holds the weights in full; these are for further training, and half will do.
    weights = {name: t.detach().half() for name, t in network.named_parameters()}
    weights |= dict(network.named_buffers())
    arrays = {f"weights/{name}": tensor.numpy() for name, tensor in weights.items()}
    return arrays | installation.arrays(room), network.to_onnx(STREAMS)


def network_of(model: PoseModel) -> FastNetwork:
    weights = {name: torch.tensor(array) for name, array in model.file.group("weights").items()}
    try:
        network = FastNetwork(Size(**model.settings.network))
        network.alike[:] = weights.pop("alike")
        network.load_state_dict(weights)
    except (KeyError, RuntimeError, ValueError):
        raise FormatError("its weights are damaged", "Copy it again.", model.path) from None
    return network
