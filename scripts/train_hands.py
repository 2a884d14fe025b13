"""Train the bundled hand model, src/echoform/assets/hands-fast.safetensors.

python scripts/train_hands.py
"""

from echoform.hands.architectures import Augmentation
from echoform.hands.model import BUNDLED
from echoform.hands.scenes import Scenario
from echoform.hands.simulate import simulated_examples
from echoform.hands.train import Plan, train_on_examples
from echoform.learn.budget import Budget

SCENES, SEED, STEPS = 72_000, 100, 9000

if __name__ == "__main__":
    plan = Plan(budget=Budget(steps=STEPS), augmentation=Augmentation(rotation=5, mirror=True))
    examples = simulated_examples(Scenario(seed=SEED), SCENES)
    trained = train_on_examples(examples, BUNDLED, plan, force=True)
    print(trained.status, trained.card.scores)
