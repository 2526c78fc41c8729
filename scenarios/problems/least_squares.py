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
from . import Problem

MAX_METRIC_DIM = 32  # weighing costs dim² a step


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

    def metric(self) -> Array | None:
        """The inverse square root of the features' expected second moments, which the papers publish."""
        if not 1 < self.dim <= MAX_METRIC_DIM:
            return None
        (low, high), along = FEATURE_RANGE, np.full((self.dim, self.dim), 1 / self.dim)
        ratio = 1 + self.dim * ((low + high) / 2) ** 2 / ((high - low) ** 2 / 12)
        return np.asarray(along + math.sqrt(ratio) * (np.eye(self.dim) - along))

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
