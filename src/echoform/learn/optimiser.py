"""Muon for the weight matrices of linear and recurrent layers, Adam for everything else.

PyTorch's own Muon always works in bfloat16, which is very slow on CPUs that lack it.
"""

from typing import Any

import torch
from torch import Tensor, nn

_SMALLEST_MATRIX = 48


def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it, several times as fast as float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float32
    has_it = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_it else torch.float32


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that push every singular value towards one."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-9)
    x = x.to(fast_type(x.device), memory_format=torch.contiguous_format)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Paced(torch.optim.Optimizer):
    """An optimiser for the training loop. Mix it into any: `class AdamW(Paced, optim.AdamW)`."""

    longest_gradient = 2.0  # the loop shortens those with a larger norm

    def set_pace(self, share: float) -> None:
        """Learn at this share of the peak rates, which are the rates that it was made with."""
        for group in self.param_groups:
            group["lr"] = share * group.setdefault("peak", group["lr"])


class Muon(Paced):
    def __init__(
        self,
        network: nn.Module,
        matrix_rate: float = 0.015,
        rate: float = 4e-3,
        decay: float = 0.05,
        convolutions: bool = False,  # treat their filters as the rows of a matrix
    ):
        groups: list[dict[str, Any]] = [
            {"params": [], "matrix": True, "peak": matrix_rate},
            {"params": [], "matrix": False, "peak": rate},
        ]
        for name, weight in network.named_parameters():
            is_matrix = (
                "weight" in name and weight.ndim == 2 and min(weight.shape) >= _SMALLEST_MATRIX
            )
            is_matrix |= convolutions and weight.ndim == 4 and min(weight.shape[:2]) >= 8
            groups[0 if is_matrix else 1]["params"].append(weight)
        super().__init__(groups, {"lr": 0.0, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    rule = self._matrix_update if group["matrix"] else self._adam_update
                    update = rule(weight.grad, self.state[weight])
                    weight.mul_(1 - group["lr"] * group["decay"]).sub_(update, alpha=group["lr"])

    @staticmethod
    def _matrix_update(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
        if not state:
            state["momentum"] = torch.zeros_like(gradient)
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 0.07), 0.93)
        ahead = ahead.flatten(1)
        update = _orthogonalised(ahead) * max(1, ahead.shape[0] / ahead.shape[1]) ** 0.5
        return update.reshape(gradient.shape)

    @staticmethod
    def _adam_update(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
        if not state:
            state.update(momentum=torch.zeros_like(gradient), power=gradient**2)
        momentum = state["momentum"].lerp_(gradient, 0.1)
        return momentum / (state["power"].lerp_(gradient**2, 0.02).sqrt() + 1e-8)
