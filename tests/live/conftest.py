import pytest
from live_rig import Board

import echoform
from echoform.live import receiver
from echoform.pose import PoseModel, Scenario


@pytest.fixture
def board(tmp_path):
    board = Board(tmp_path / "ttyUSB0")
    yield board
    board.unplug()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(receiver, "SILENCE_SECONDS", 0.2)
    monkeypatch.setattr(receiver, "RETRY_SECONDS", 0.02)


@pytest.fixture(scope="session")
def model():
    return PoseModel()


@pytest.fixture(scope="session")
def pair():
    """A simulated take of two people."""
    return Scenario(people=(2, 2), seconds=8, seed=21).take(0)[0]


@pytest.fixture(scope="session")
def pair_path(pair, tmp_path_factory):
    path = tmp_path_factory.mktemp("pair") / "capture.h5"
    echoform.write(pair, path)
    return path
