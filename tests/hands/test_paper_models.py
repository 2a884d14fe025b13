import numpy as np
import pytest
import torch

from echoform.hands import HandModel
from echoform.hands.architectures import Augmentation, build
from echoform.hands.clouds import CloudClassifier
from echoform.hands.examples import Example, ExampleSet
from echoform.hands.inputs import FrontEnd
from echoform.hands.paper.attention import DeformableAttention
from echoform.hands.paper.pillars import Pillars
from echoform.hands.paper.size import REDUCED, PaperSize
from echoform.hands.radio import HandRadio
from echoform.hands.sittings import Sitting
from echoform.hands.train import Plan, train_on_examples
from echoform.learn.budget import Budget

PAPER_ARCHS = ["vgg", "pillar-cnn", "deformable"]


def weights_in(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_default_sizes_are_the_papers():
    with torch.device("meta"):
        vgg, cnn, transformer = (build(arch, PaperSize(), 1000) for arch in PAPER_ARCHS)
    assert weights_in(vgg) == 138_365_992  # torchvision's vgg16_bn
    assert weights_in(cnn) == pytest.approx(weights_in(vgg), rel=0.03)
    assert (transformer.pillars.size.grid, transformer.positions.shape) == (256, (1764, 256))
    assert [len(transformer.encoder), len(transformer.decoder), len(transformer.head)] == [6] * 3
    assert transformer.queries.shape[1:] == (100, 256)
    assert transformer.encoder[0].feed_forward[0].out_features == 2048


def test_the_full_transformer_has_a_gradient_for_every_weight(scenes):
    front_end = FrontEnd("deformable", HandRadio.of(scenes[0].capture), PaperSize())
    points = torch.from_numpy(front_end.frames(scenes[0].capture.take(slice(1))))
    network = build("deformable", PaperSize(), 5)
    assert network.pillars(points).shape == (1, 64, 256, 256)
    network(points).log_softmax(1)[0, 0].backward()
    assert all(weight.grad.abs().sum() > 0 for weight in network.parameters())


def test_the_attention_equals_that_of_transformers():
    theirs = pytest.importorskip("transformers.models.deformable_detr.modeling_deformable_detr")
    torch.manual_seed(0)
    ours = DeformableAttention(32, 4)
    for weight in ours.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    config = theirs.DeformableDetrConfig(
        d_model=32, num_feature_levels=1, disable_custom_kernels=True
    )
    peer = theirs.DeformableDetrMultiscaleDeformableAttention(config, num_heads=4, n_points=4)
    peer.sampling_offsets, peer.attention_weights = ours.offsets, ours.shares
    peer.value_proj, peer.output_proj = ours.value, ours.out
    queries, tokens, references = torch.randn(2, 5, 32), torch.randn(2, 49, 32), torch.rand(5, 2)
    expected, _ = peer(
        queries,
        encoder_hidden_states=tokens,
        reference_points=references.expand(2, -1, -1)[:, :, None],
        spatial_shapes=torch.tensor([[7, 7]]),
        spatial_shapes_list=[(7, 7)],
        level_start_index=torch.tensor([0]),
    )
    torch.testing.assert_close(ours(queries, references, tokens, 7), expected, atol=1e-5, rtol=1e-5)


def test_a_pillar_holds_the_largest_values_of_its_own_points():
    torch.manual_seed(0)
    pillars = Pillars(PaperSize())
    points = torch.tensor([[0.101, -0.2, 0.3, 1, 0], [0.1, -0.2, 0.9, -1, 2], [0, 0, 1.2, 9, 9]])
    picture = pillars(points[None])[0]
    assert picture.any(0).nonzero().tolist() == [[128 - 52, 128 + 25]]
    apart = torch.stack([pillars(point[None, None])[0] for point in points])
    torch.testing.assert_close(picture, apart.amax(0))


def test_rotation_turns_maps_and_points_alike(scenes):
    capture, turned = scenes[0].capture.take(slice(2)), {}
    for arch in ("vgg", "deformable"):
        frames = FrontEnd(arch, HandRadio.of(capture), PaperSize()).frames(capture)
        augment = Augmentation(30, mirror=True)
        (turned[arch],) = augment(arch, [torch.tensor(frames)], np.random.default_rng(0))
    assert not np.allclose(turned["deformable"], frames, atol=0.05)
    points = turned["deformable"].reshape(2, 64, 64, 5)[:, :, 1:]
    sines = points[..., 1] / points[..., :3].norm(dim=3)
    torch.testing.assert_close(turned["vgg"][:, 2, :, 1:].sin(), sines, atol=1e-3, rtol=0)


@pytest.mark.parametrize("arch", PAPER_ARCHS)
def test_the_model_file_gives_what_pytorch_gives(arch, scenes, tmp_path):
    front_end = FrontEnd(arch, HandRadio.of(scenes[0].capture), REDUCED)
    examples = [
        Example.of(s.capture.take(slice(2)), s.label, Sitting(), front_end) for s in scenes[:12]
    ]
    plan = Plan(arch, REDUCED, Budget(steps=2))
    train_on_examples(ExampleSet(front_end, examples), tmp_path / "model", plan)
    model, network = HandModel(tmp_path / "model"), build(arch, REDUCED, 6).eval()
    network.load_state_dict({k: torch.tensor(v) for k, v in model.file.group("weights").items()})
    frames = front_end.frames(scenes[20].capture)[:3]
    expected = network(torch.from_numpy(frames)).mean(0) / model.settings.decision.temperature
    found = list(model.answer(frames).probabilities.values())
    assert found == pytest.approx(expected.softmax(0).tolist(), abs=1e-3)


def test_the_transformer_learns_plain_point_clouds():
    rng = np.random.default_rng(0)

    def stroke(label):
        along = rng.random(rng.integers(10, 30))
        direction = {"right": (1, 0), "left": (-1, 0), "up": (0, 1)}[label]
        return np.c_[np.outer(along - 0.5, direction) * 0.5 + rng.normal(0, 0.03, 2), along]

    labels = ["right", "left", "up"] * 20
    model = CloudClassifier.train(list(map(stroke, labels)), labels, REDUCED, Budget(steps=80))
    assert model.predict(list(map(stroke, labels[:15]))) == labels[:15]
