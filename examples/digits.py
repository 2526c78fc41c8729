"""Your own PyTorch module, trained by gossip while one agent lies. Run it: python examples/digits.py"""

from pathlib import Path

import torch

import gossipguard


class Classifier(gossipguard.TorchObjective, frozen=True):
    """One hidden layer with dropout, and a score for each class."""

    hidden: int = 16

    labels = True

    def network(self, features: int) -> torch.nn.Module:
        return torch.nn.Sequential(
            torch.nn.Linear(features, self.hidden),
            torch.nn.Tanh(),
            torch.nn.Dropout(0.1),
            torch.nn.Linear(self.hidden, self.outcomes),
        )


if __name__ == "__main__":
    for defence in ("none", "guard"):
        result = gossipguard.run(Path(__file__).with_suffix(".toml"), changes={"defence.kind": defence})
        print(
            f"{defence}: accuracy {result.summary.metrics['accuracy']:.0%}, {len(result.summary.cuts)} cuts"
        )
