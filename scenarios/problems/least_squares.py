"""The papers' problem, whose rows are drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...common.lanes import Array
from ...common.streams import stream
from ...node.objectives.linear import Linear
from ...node.rows import FEATURE_RANGE, Drawn, Rows, draw_rows
from ...node.terms import Terms
from ..schema import ProblemSection
from . import Fit, Members, Problem, tolerance_for


@dataclass(kw_only=True, eq=False)
class LeastSquares(Problem):
    """The papers' problem: agent i holds (θ_i·x − θ_i·x*)², drawn again for each instance."""

    agents: int
    noise: float
    key: int

    def rows(self, agent: int) -> Drawn:
        return Drawn(self.key, agent, self.dim, self.noise)

    def draw(self, instances: Sequence[int]) -> Rows:
        return draw_rows(self.key, np.array(instances), np.arange(self.agents), self.dim, self.noise)

    def gradients(self, instances: Sequence[int], states: Array) -> Array:
        features, targets = self.draw(instances)
        offsets = np.arange(targets.size + 1)
        flat = states.reshape(-1, self.dim), features.reshape(-1, self.dim), targets.ravel()
        return self.weight * self.objective.gradients(*flat, offsets).reshape(states.shape)

    def optimum(self, instances: Sequence[int], members: Members, guess: Array) -> Array:
        features, targets = (part[:, members] for part in self.draw(instances))
        return np.asarray(guess + np.matvec(np.linalg.pinv(features), targets - np.matvec(features, guess)))

    def fit(self, instances: Sequence[int], members: Members, states: Array, optimum: Array) -> Fit:
        features = self.draw(instances)[0][:, members]
        # Above its minimum, a squared loss is |R·(x − x*)|², with R from the rows' QR form.
        root = np.asarray(np.linalg.qr(features, mode="r")) / math.sqrt(features.shape[1])
        excess = (((states - optimum[:, None]) @ root.mT) ** 2).sum(axis=2).mean(axis=1)
        return Fit(excess, tolerance_for((np.matvec(root, optimum) ** 2).sum(axis=1)))

    def moments(self, instances: Sequence[int]) -> Array:
        features = self.draw(instances)[0].reshape(-1, self.dim)
        return features.T @ features

    def reseeded(self, seed: int) -> "LeastSquares":
        return replace(self, key=stream(seed, "data"))


def least_squares(section: ProblemSection, agents: int, seed: int) -> LeastSquares:
    dim, noise = section.dim, section.noise
    step = section.step or (8 / max(dim, 2), 50.0)
    terms = Terms(*step, section.box or 5 + 10 * noise, 2 * FEATURE_RANGE[1] ** 2 * dim, float(agents))
    return LeastSquares(
        objective=Linear(),
        dim=dim,
        weight=2.0,
        terms=terms,
        start=section.start or (0.0, 1.0),
        ticks_per_agent=2000 / 9,
        agents=agents,
        noise=noise,
        key=stream(seed, "data"),
    )
