from dataclasses import replace

import numpy as np
import pytest
import torch

from echoform.errors import FormatError
from echoform.learn.export import load_weights, onnx_graph, weight_arrays
from echoform.learn.model_file import Card, ModelFile

INPUT = np.linspace(-1, 1, 600, dtype=np.float32).reshape(3, 200)


def network(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(200, 100), torch.nn.BatchNorm1d(100)).eval()


@pytest.fixture
def file(tmp_path):
    fields = {"settings": {}, "radio": {}, "training_takes": [], "validation_takes": []}
    card = Card(task="pose", arch="", simulated=True, scores={}, **fields)
    graph = onnx_graph(network(0), {"values": torch.zeros(2, 200)}, {"values": "row"})
    ModelFile(card, weight_arrays(network(0)), graph).write(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2.3 * 200 * 100  # two bytes a weight, once
    return ModelFile.read(tmp_path / "model", "pose")


def test_the_graph_and_pytorch_run_the_same_stored_weights(file):
    load_weights(loaded := network(1), file)
    (answer,) = file.session().run(None, {"values": INPUT})
    np.testing.assert_allclose(answer, loaded(torch.tensor(INPUT)).detach(), atol=1e-5)
    np.testing.assert_allclose(answer, network(0)(torch.tensor(INPUT)).detach(), atol=2e-3)


@pytest.mark.parametrize("bias", [np.full(100, np.nan, np.float16), np.zeros(99, np.float16)])
def test_damaged_weights_are_refused(file, bias):
    with pytest.raises(FormatError, match="network is damaged"):
        replace(file, arrays=file.arrays | {"weights/0.bias": bias}).session()
