import shutil

import pytest

from echoform.face import Scenario, Store
from echoform.face.people import find_people
from echoform.face.simulate import simulate


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    list(simulate(Scenario(seed=3, distance=0.3, degrees=0, visits=1, bursts="whole"), folder, 12))
    return folder


@pytest.fixture(scope="session")
def people(data):
    return find_people(data)


@pytest.fixture(scope="session")
def calibrated(people, tmp_path_factory):
    """Calibrated on the first eight people, with the ninth enrolled as "owner"."""
    store = Store(tmp_path_factory.mktemp("stores") / "store")
    store.calibrate(people[:8], 0.2)
    store.enrol("owner", people[8].takes["enrolment"][0].read())
    return store


@pytest.fixture
def store(calibrated, tmp_path):
    return Store(shutil.copytree(calibrated.folder, tmp_path / "store"))
