"""Face verification at 60 GHz. The paper's verifier, which needs PyTorch, is `autoencoder`."""

from echoform.face.simulate import Scenario
from echoform.face.store import Decision, Store, Verifier

__all__ = ["Decision", "Scenario", "Store", "Verifier"]
