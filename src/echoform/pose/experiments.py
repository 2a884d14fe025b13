"""The paper's experiments on simulated takes, with the `fast` model beside them."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from echoform.errors import EchoformError, FormatError, MismatchError
from echoform.files import writing
from echoform.learn.budget import Budget
from echoform.learn.processes import processes
from echoform.parallel import map_on_cores
from echoform.pose.adapt import adapt
from echoform.pose.archs import open_model
from echoform.pose.evaluate import evaluate
from echoform.pose.metrics import Scores
from echoform.pose.model import PoseModel, Split
from echoform.pose.rcnn.presets import SizeName
from echoform.pose.recipes import Fast, Image, Paper, Recipe
from echoform.pose.simulate import Scenario
from echoform.pose.train import train
from echoform.sim.wifi_radio import WifiRig

# Each run is named protocol-model. Room 0 is the one room, one of the 16, and the new room.
MODELS = {
    "takes": ("image", "transfer", "fast", "keypoints", "phase", "amplitude", "brief"),
    "frames": ("image", "transfer", "fast"),
    "room": ("portable", "tuned", "fast", "image", "transfer", "amplitude"),
}
PROTOCOLS = tuple(MODELS)
_TRAINING = {"takes": "one-room", "frames": "rooms", "room": "rooms/others"}
_OTHER_ROOMS = 15
_TEST_SEED = 9000
_EMPTY_SECONDS, _TUNING_TAKES, _TUNING_SHARE = 10.0, 4, 0.15  # the last, of the minutes
CONVERGED = 0.9  # of the best validation score


class Plan(BaseModel):
    size: SizeName = "reduced"
    minutes: float = 3.0
    takes: int = 150
    test_takes: int = 20
    seconds: float = 30.0
    every: int = 10
    clock: Literal["wall", "cpu"] = "wall"


class Result(BaseModel):
    scores: Scores
    controls: dict[str, Scores]
    beats_controls: bool
    steps: int
    steps_to_converge: int


def _read[Saved: BaseModel](kind: type[Saved], path: Path) -> Saved:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError:
        raise FormatError("it is damaged", "Delete it, or choose another folder.", path) from None


class Experiments:
    """Takes, models and results that are in the folder already are used as they are."""

    def __init__(self, folder: Path, plan: Plan, say: Callable[[str], None] = lambda text: None):
        Budget(plan.minutes), Scenario(seconds=plan.seconds)  # refused before anything is written
        if processes().num_processes > 1:
            raise EchoformError("the experiments run in one process", "Start them directly.")
        self.folder, self.plan, self.say = folder, plan, say
        self._data = cache(self._simulated)
        if not (path := folder / "plan.json").exists():
            with writing(path) as draft:
                draft.write_text(plan.model_dump_json())
        if (earlier := _read(Plan, path)) != plan:
            cause = f"it was begun with other options: {earlier}"
            raise MismatchError(cause, "Give those, or choose another folder.", folder)

    def run(
        self, protocols: Iterable[str] = PROTOCOLS, only: Collection[str] = ()
    ) -> dict[str, Result]:
        """By name. `only` picks among the runs of these protocols."""
        runs = {f"{p}-{model}": (p, model) for p in protocols for model in MODELS[p]}
        if unknown := [name for name in only if name not in runs]:
            raise EchoformError(
                f"there is no run {unknown[0]!r}", f"Choose from {', '.join(runs)}."
            )
        return {name: self.result(*runs[name]) for name in only or runs}

    def _scenarios(self, name: str) -> list[tuple[str, Scenario, int]]:
        """The folder, the scenario and the number of takes of each part of a data set."""

        def scenario(room: int, seed: int) -> Scenario:
            return Scenario(WifiRig.standard(room), seconds=self.plan.seconds, seed=seed)

        each = max(self.plan.takes // _OTHER_ROOMS, 2)
        others = [("rooms/others", scenario(n + 1, 101 + n), each) for n in range(_OTHER_ROOMS)]
        empty = Scenario(people=(0, 0), seconds=_EMPTY_SECONDS, seed=3)
        return {
            "one-room": [(name, scenario(0, 1), self.plan.takes)],
            "test": [(name, scenario(0, _TEST_SEED), self.plan.test_takes)],
            "rooms/others": others,
            "rooms": [*others, ("rooms/first", scenario(0, 100), each)],
            "new-room": [(name, empty, 1), (name, scenario(0, 2), _TUNING_TAKES)],
        }[name]

    def _simulated(self, name: str) -> Path:
        data = self.folder / "data"
        missing = [
            (scenario, index, data / part)
            for part, scenario, takes in self._scenarios(name)
            for index in range(takes)
            if not (data / part / scenario.name(index)).exists()
        ]
        if missing:
            self.say(f"Simulating {len(missing):,} takes in {data / name}")
            list(map_on_cores(lambda job: Scenario.write(*job), missing))
        return data / name

    def _recipe(self, protocol: str, model: str) -> Recipe:
        size = self.plan.size
        if model == "transfer":
            return Paper(size, teacher=self.model(protocol, "image"))
        recipes: dict[str, Recipe] = {
            "image": Image(size),
            "amplitude": Paper(size, phase=False, keypoints=False),
            "phase": Paper(size, keypoints=False),
            "keypoints": Paper(size),
            "fast": Fast(),
            "brief": Fast(memory=False),
            "unadapted": Fast(portable=True),
        }
        return recipes[model]

    def model(self, protocol: str, model: str) -> Path:
        if (out := self.folder / f"models/{protocol}-{model}.safetensors").exists():
            return out
        budget = Budget(self.plan.minutes, clock=self.plan.clock)
        if model == "portable":
            adapt(self._data("new-room"), PoseModel(self.model(protocol, "unadapted")), out)
        elif model == "tuned":
            start, data = self.model(protocol, "portable"), self._data("new-room")
            self.say(f"Fine-tuning {out.stem}")
            train(
                data, out, Budget(budget.minutes * _TUNING_SHARE, clock=budget.clock), start=start
            )
        else:
            recipe, data = self._recipe(protocol, model), self._data(_TRAINING[protocol])
            self.say(f"Training {out.stem}")
            train(data, out, budget, _split(protocol), recipe=recipe)
        return out

    def result(self, protocol: str, model: str) -> Result:
        if not (path := self.folder / f"results/{protocol}-{model}.json").exists():
            opened = open_model(self.model(protocol, model))
            data = self._data("rooms" if protocol == "frames" else "test")
            evaluation = evaluate(data, opened, _split(protocol), every=self.plan.every)
            history = opened.settings.history
            enough = CONVERGED * max(score for _, score in history)
            result = Result(
                scores=evaluation.scores,
                controls=evaluation.controls,
                beats_controls=evaluation.beats_controls,
                steps=opened.settings.steps,
                steps_to_converge=next(step for step, score in history if score >= enough),
            )
            with writing(path) as draft:
                draft.write_text(result.model_dump_json())
        return _read(Result, path)


def _split(protocol: str) -> Split:
    return "frames" if protocol == "frames" else "takes"
