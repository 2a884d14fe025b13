"""The `fast` network to and from its model file."""

import numpy as np

from echoform.errors import FormatError
from echoform.learn.export import load_weights, weight_arrays
from echoform.pose.detect import STREAMS
from echoform.pose.installation import Installation
from echoform.pose.model import PoseModel
from echoform.pose.network import FastNetwork, Size


def installed(
    network: FastNetwork, installation: Installation, room: int
) -> tuple[dict[str, np.ndarray], bytes]:
    """The arrays and the graph of a model file."""
    network.install(installation.layouts[room])
    return weight_arrays(network) | installation.arrays(room), network.to_onnx(STREAMS)


def network_of(model: PoseModel) -> FastNetwork:
    try:
        network = FastNetwork(Size(**model.settings.network))
        load_weights(network, model.file)
    except KeyError, RuntimeError, ValueError:
        raise FormatError("its weights are damaged", "Copy it again.", model.path) from None
    return network
