"""Hand shapes from a 60 GHz radar.

Simulation is in `echoform.hands.scenes`, and training, with PyTorch, in `echoform.hands.train`.
"""

from echoform.hands.decision import Answer
from echoform.hands.model import HandModel, Prediction

__all__ = ["Answer", "HandModel", "Prediction"]
