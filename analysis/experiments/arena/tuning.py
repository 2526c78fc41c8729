"""Choosing settings: the grid of a part, and the point in it with the least worst case."""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Own = TypeVar("Own")
Other = TypeVar("Other")


def grid(parts: Sequence[Any], given: dict[str, Any], most: int | None = None) -> list[dict[str, Any]]:
    """Each combination of some kinds' `tuning` values, thinned to the `most` of each.

    Parameters that the scenario gives stay.
    """
    axes = {key: values for part in parts for key, values in part.tuning.items() if key not in given}
    if most:
        axes = {key: values[:: math.ceil(len(values) / most)] for key, values in axes.items()}
    return [dict(zip(axes, values, strict=True)) | given for values in itertools.product(*axes.values())]


def minimax(choices: Sequence[Own], threats: Sequence[Other], loss: Callable[[Own, Other], float]) -> Own:
    """The choice whose worst loss is least, exactly, from few trials.

    The choice that looks best so far meets one more threat, starting with those that lately set another back.
    It wins when it has met them all and still looks best.
    """
    order, unmet = list(range(len(threats))), [set(range(len(threats))) for _ in choices]
    queue = [(-math.inf, number) for number in range(len(choices))]
    while unmet[queue[0][1]] and len(queue) > 1:
        worst, number = heapq.heappop(queue)
        threat = next(each for each in order if each in unmet[number])
        unmet[number].remove(threat)
        worst = max(worst, loss(choices[number], threats[threat]))
        heapq.heappush(queue, (worst, number))
        if queue[0][1] != number:
            order.remove(threat)
            order.insert(0, threat)
    return choices[queue[0][1]]
