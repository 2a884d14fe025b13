import pytest

from echoform.pose.scene import Scene
from echoform.pose.simulate import Scenario, simulate


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """A take of three people: its folder, scene and labels."""
    scenario = Scenario(people=(3, 3), seconds=6, seed=7)
    (folder,) = simulate(scenario, tmp_path_factory.mktemp("crowd"), 1)
    scene, rows = Scene.read(folder / "labels.h5")
    return folder, scene, scene.labels(rows)


@pytest.fixture(scope="session")
def short_takes(tmp_path_factory):
    """Fourteen takes of one second, of which two are held out for validation."""
    data = tmp_path_factory.mktemp("short")
    list(simulate(Scenario(seconds=1, seed=30), data, 14))
    return data
