import pytest

from echoform.hands.scenes import Scenario
from echoform.hands.simulate import simulate


@pytest.fixture(scope="session")
def scenes():
    """Two people's, four of each label."""
    return [scene for person in range(2) for scene in Scenario(seed=7).scenes(person)]


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hands")
    assert sum(simulate(Scenario(seed=8), folder, 72)) == 72
    return folder
