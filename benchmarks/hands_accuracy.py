"""`fast` beside the paper's models, with the same scenes and the same CPU time to train.

python benchmarks/hands_accuracy.py FOLDER [bundled|fast|vgg|pillar-cnn|deformable ...]

The test scenes, 1 GB, are simulated into FOLDER once.
"""

import sys
from pathlib import Path

from echoform.hands import HandModel
from echoform.hands.evaluate import evaluate
from echoform.hands.paper.size import REDUCED
from echoform.hands.scenes import Scenario
from echoform.hands.simulate import simulate, simulated_examples
from echoform.hands.train import Plan, train_on_examples
from echoform.learn.budget import Budget

TEST_SEED, TEST_SCENES = 9000, 1440
TRAINING_SEED, TRAINING_SCENES, MINUTES = 200, 12_000, 3


def trained(arch, out):
    plan = Plan(arch, REDUCED, Budget(MINUTES, clock="cpu"))
    if not out.exists():
        scenario = Scenario(seed=TRAINING_SEED)
        train_on_examples(simulated_examples(scenario, TRAINING_SCENES, *plan.network), out, plan)
    return HandModel(out)


def main():
    folder = Path(sys.argv[1])
    if not (test := folder / "test").exists():
        list(simulate(Scenario(seed=TEST_SEED), test, TEST_SCENES))
    for name in sys.argv[2:] or ["bundled", "fast", "vgg", "pillar-cnn", "deformable"]:
        model = HandModel() if name == "bundled" else trained(name, folder / f"{name}.safetensors")
        for frames in (1, 15):
            result = evaluate(test, model, frames=frames)
            controls = {key: round(scores.f1, 3) for key, scores in result.controls.items()}
            print(f"{name}, {model.settings.steps} steps, {frames} frames: {result.scores}")
            print(f"  made to name a shape {result.forced_f1:.3f}, controls {controls}", flush=True)


if __name__ == "__main__":
    main()
