"""How the pose networks take in looks: complex components, real and imaginary parts interleaved.

An echo's own phase is speckle, so learnt beams give its power. The phase of a shadow, or of someone
who stands still, is steady, so the first look also goes in as it is.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def log_powers(looks: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    """[..., beam], for the parts of complex weights [beam, component]."""
    rows = [torch.stack(pair, -1) for pair in ((real, -imaginary), (imaginary, real))]
    in_phase, quadrature = F.linear(looks, torch.cat(rows).flatten(1)).chunk(2, -1)
    return torch.log(in_phase * in_phase + quadrature * quadrature + 0.1)


def steady_part(looks: Tensor) -> Tensor:
    """The first of looks [..., look, value], compressed."""
    return looks[..., 0, :].sign() * looks[..., 0, :].abs().log1p()
