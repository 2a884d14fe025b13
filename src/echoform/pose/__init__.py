"""Dense body pose from WiFi. Training, which needs PyTorch, is in `echoform.pose.train`."""

from echoform.pose.archs import open_model
from echoform.pose.model import PoseModel, Prediction
from echoform.pose.simulate import Scenario

__all__ = ["PoseModel", "Prediction", "Scenario", "open_model"]
