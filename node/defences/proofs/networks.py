"""The rules on a network's states. Only a step's partner holds all three, so it is the one that checks."""

import numpy as np

from ....common.lanes import norm
from ...config import Settings
from ...messages import DIGEST_BYTES, Step
from ...terms import budget, step_size
from ...vectors import mix_into, scratch

ROUNDING = 2.0**-20  # of the states' lengths: eight float32 roundings
SUMMING = 1.01  # for a length that was summed in float32


def starts_outside(step: Step, settings: Settings) -> bool:
    if len(step.after) == DIGEST_BYTES:
        return False
    first, (low, high) = settings.vector(step.after), np.array(settings.start, np.float32)
    return bool(first.min() < low or first.max() > high)


def update_length(step: Step, settings: Settings) -> float:
    update = scratch(settings, "check")[0]
    mix_into(update, settings.vector(step.before), settings.vector(step.partner_state), step.share)
    update -= settings.vector(step.after)
    return norm(update)


def longest_update(settings: Settings, seq: int) -> float:
    return step_size(settings.terms, seq - 1) * budget(settings.terms, seq - 1)


def is_too_long(step: Step, settings: Settings) -> bool:
    excess = update_length(step, settings) - SUMMING * longest_update(settings, step.seq)
    states = map(settings.vector, (step.before, step.partner_state, step.after))
    return excess > 0 and excess > ROUNDING * sum(map(norm, states))
