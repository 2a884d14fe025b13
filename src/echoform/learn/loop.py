"""The training loop: a budget, averaged weights, validation, and resuming after a kill."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, send_to_device
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from echoform.errors import EchoformError, MismatchError
from echoform.files import writing
from echoform.learn.budget import Budget, Status
from echoform.learn.optimiser import Muon, Paced, fast_type
from echoform.learn.processes import agreed, processes

_WARM_UP_STEPS = 30
_VALIDATIONS = 8
_TRAINING_PER_SAVING = 30  # in time, so that a large network is saved less often


class Task(Protocol):
    """With several processes, each draws its own batches: see `echoform.learn.processes`."""

    def batches(self, first_step: int) -> Iterator[Sequence[Any]]:
        """Tensors, or tuples and dictionaries of them."""

    def validate(self, learner: Any) -> float:
        """Higher is better."""


@dataclass
class _Run:
    """Everything that a checkpoint holds."""

    network: nn.Module
    average: nn.Module
    best: nn.Module
    optimiser: torch.optim.Optimizer
    status: Status

    def _modules(self) -> nn.ModuleDict:
        return nn.ModuleDict({"network": self.network, "average": self.average, "best": self.best})

    def save(self, path: Path, identity: str) -> None:
        tensors = dict(self._modules().state_dict())
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        notes = {"identity": identity, "status": json.dumps(asdict(self.status))}
        with writing(path, force=True) as draft:
            save_file(
                {name: t.cpu().clone().contiguous() for name, t in tensors.items()}, draft, notes
            )

    def restore(self, tensors: dict[str, torch.Tensor], status: str) -> None:
        optimiser = self.optimiser.state_dict()
        for key in [key for key in tensors if key.startswith("optimiser/")]:
            _, index, name = key.split("/")
            optimiser["state"].setdefault(int(index), {})[name] = tensors.pop(key)
        self.optimiser.load_state_dict(optimiser)
        self._modules().load_state_dict(tensors)
        self.status = Status(**json.loads(status))
        self.status.resumed_at = self.status.step


def _read_checkpoint(path: Path, identity: str) -> tuple[dict[str, torch.Tensor], str] | None:
    if not path.exists():
        return None
    remedy = "Delete it to start afresh, or choose another output."
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError:
        raise MismatchError("it is not a checkpoint", remedy, path) from None
    if notes.get("identity") != identity:
        raise MismatchError("it is from a run with other takes or settings", remedy, path)
    return tensors, notes["status"]


@contextmanager
def _without_denormals() -> Iterator[None]:
    """They slow a CPU down a hundredfold. The setting is the whole thread's, so it is undone."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def steady_then_falling(status: Status) -> float:
    """After a short warm-up; it reaches zero, in a straight line, as the budget ends."""
    return min((status.step + 1) / _WARM_UP_STEPS, 1, (1 - status.share) / 0.7)


@torch.no_grad()
def _follow(average: nn.Module, network: nn.Module, step: int) -> None:
    """Move the average towards the network, with buffers such as batch-norm statistics."""
    means, latest = ([*module.parameters(), *module.buffers()] for module in (average, network))
    for mean, now in zip(means, latest, strict=True):
        if mean.is_floating_point():
            mean.lerp_(now, max(10 / (step + 9), 0.003))
        else:
            mean.copy_(now)


@_without_denormals()
def fit[Learner: nn.Module](
    network: Learner,
    task: Task,
    budget: Budget,
    checkpoint: Path,
    identity: str,
    report: Callable[[Status], None] = lambda status: None,
    optimiser: Paced | None = None,
    pace: Callable[[Status], float] = steady_then_falling,
) -> tuple[Learner, Status]:
    """Train, and return the averaged weights that validated best, on the CPU.

    Called with a batch, `network` returns the loss.
    A `checkpoint` left by a run with the same `identity` is taken up where it stopped.
    The `optimiser` is Muon unless given; `pace` says at what share of its peak rates it learns.
    """
    device = processes().device
    precision = "bf16" if fast_type(device) == torch.bfloat16 else "no"
    accelerator = Accelerator(mixed_precision=precision, cpu=device.type == "cpu")
    network.to(accelerator.device)
    optimiser = optimiser or Muon(network)
    run = _Run(network, copy.deepcopy(network).eval(), copy.deepcopy(network), optimiser, Status())
    # Other machines may not see the main process's files.
    is_main = accelerator.is_main_process
    if saved := agreed(_read_checkpoint(checkpoint, identity) if is_main else None):
        run.restore(*saved)
    del saved
    prepared, stepper = accelerator.prepare(network, optimiser)

    status, batches = run.status, task.batches(run.status.step)
    started = budget.now() - status.seconds
    next_save = status.seconds + budget.checkpoint_seconds
    while (done := budget.share_used(status)) < 1 or status.best is None:
        status.share = done  # a resumed run may have another budget
        optimiser.set_pace(pace(status))
        loss = prepared(*send_to_device(next(batches), accelerator.device))
        if not loss.isfinite():
            raise EchoformError("training diverged", "Check the takes for damaged labels.")
        stepper.zero_grad()
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(network.parameters(), optimiser.longest_gradient)
        stepper.step()
        status.step += 1
        _follow(run.average, network, status.step)

        status.loss += (loss.item() - status.loss) / min(status.step, 50)
        status.seconds = agreed(budget.now() - started)  # so that all processes stop together
        status.share = budget.share_used(status)
        # Also at each doubling, because a small data set is learnt by heart early.
        has_doubled = status.step >= 64 and status.step.bit_count() == 1
        is_due = int(status.share * _VALIDATIONS) > int(done * _VALIDATIONS) or status.share >= 1
        if has_doubled or is_due:
            with torch.no_grad():
                broadcast(list(run.average.buffers()))  # each process has its own statistics
                score = agreed(float(task.validate(run.average)))
            status.history.append((status.step, score))
            if status.best is None or score >= status.best:
                status.best = score
                run.best.load_state_dict(run.average.state_dict())
        if status.seconds >= next_save and is_main:
            before = budget.now()
            run.save(checkpoint, identity)
            pause = _TRAINING_PER_SAVING * (budget.now() - before)
            next_save = status.seconds + max(budget.checkpoint_seconds, pause)
        report(status)
    network.load_state_dict(run.best.state_dict())
    return network.cpu().eval(), status
