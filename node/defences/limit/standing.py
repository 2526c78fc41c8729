"""Where each neighbour lastingly stands among the others, and the weight that this earns it.

An agent's offset from the centre of its neighbourhood is its own pull. Noise cancels in the running mean of
the offsets. An honest one is about as long as the others, and lies across the course that the centre takes:
the pulls of all honest agents are in that course already.
"""

import numpy as np

from ....common.lanes import Array, norm

LASTING = 0.12  # the weight of the newest gap in a link's running mean
LIMIT, TOO_FAR = 2.5, 4.5  # in median offsets: a pull is shortened to the first, and fades past the second
# The limit starts lower, or attackers could cancel the course before it shows them.
FIRST_LIMIT, WIDENING = 1.0, 0.05  # at each check
ALONG = 0.25  # the part of an offset that may lie with or against the course
FAR_FADE, ALONG_FADE = 8, 4  # the powers with which a weight falls
QUICK, SLOW, RECENT = 0.5, 0.08, 0.25  # at each check, the weights of two means of the centre, and of `along`
RECOVERY = 0.05  # at each check. A weight falls at once
CENTRING = 2  # rounds


class Standings:
    """The last row is the agent itself, whose gap is zero."""

    def __init__(self, links: int, size: int) -> None:
        self.gaps, self.counts = np.zeros((links + 1, size), np.float32), [0] * links
        self.weights, self.along = np.ones(links + 1), np.zeros(links + 1)
        self.limit = FIRST_LIMIT
        self.means: Array | None = None  # of the centre: a quick one and a slow one

    def add(self, link: int, gap: Array, scale: float) -> None:
        self.counts[link] += 1
        part, lasting = max(LASTING, 1 / self.counts[link]), self.gaps[link]
        lasting *= 1 - part
        lasting += part * scale * gap

    def weigh(self, links: list[int], own: Array, slack: float) -> Array:
        """Compare these links, and give every link's weight. One neighbour alone cannot be judged."""
        if len(links) < 2:
            self.weights += RECOVERY * (1 - self.weights)
            return self.weights
        rows = [*links, -1]
        gaps, held = self.gaps[rows], self.weights[rows]
        votes, offsets = _centre((gaps @ gaps.T).astype(float), held)
        usual = np.sort(offsets)[len(offsets) // 2]
        along = gaps @ self._course(own + votes.astype(np.float32) @ gaps)
        along = (along - votes @ along) / np.minimum(offsets, usual)
        self.along[rows] = along = self.along[rows] + RECENT * (along - self.along[rows])
        lengths = offsets / (slack * usual)
        by_length = _fade(lengths, self.limit, 1) * _fade(lengths, TOO_FAR, FAR_FADE)
        self.limit = min(LIMIT, self.limit + WIDENING)
        earned = np.minimum(by_length, _fade(np.abs(along), slack * ALONG, ALONG_FADE))
        self.weights[links] = np.minimum(earned, held + RECOVERY * (earned - held))[:-1]
        return self.weights

    def _course(self, centre: Array) -> Array:
        """The unit vector along which the centre has lately moved."""
        if self.means is None:
            self.means = np.array([centre, centre])
        quick, slow = self.means
        quick += QUICK * (centre - quick)
        slow += SLOW * (centre - slow)
        course = quick - slow
        return np.asarray(course / max(norm(course), 1e-20))


def _centre(products: Array, weights: Array) -> tuple[Array, Array]:
    """Each point's part in a centre that far points move little, and its distance from that centre.

    It starts from the point that has most others nearest, as a mean would lie between two camps.
    """
    squares, middle = products.diagonal(), len(weights) // 2
    between = squares + squares[:, None] - 2 * products
    distances = between[np.sort(between)[:, middle].argmin()]
    for _ in range(CENTRING):
        votes = weights / np.maximum(distances, max(np.sort(distances)[middle], 1e-30))
        votes /= votes.sum()
        towards = products @ votes
        distances = squares - 2 * towards + votes @ towards
    return votes, np.sqrt(np.maximum(distances, 1e-30))


def _fade(values: Array, start: float, power: int) -> Array:
    return np.asarray((start / np.maximum(values, start)) ** power)
