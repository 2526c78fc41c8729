"""Named random streams. A draw depends only on a key and a counter, so every driver can make the same one."""

import hashlib

import numpy as np

from .lanes import Array, Lane, lanes, position, rule


def stream(seed: int, name: str) -> int:
    """The key of one named stream of a seed."""
    return int.from_bytes(hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest())


@rule
def bits(key: Lane, counter: Lane) -> Lane:
    """64 random bits (SplitMix64), which also serve as the key of a sub-stream."""
    z = np.add(np.uint64(key), np.multiply(np.uint64(counter), np.uint64(0x9E3779B97F4A7C15)))
    z = np.multiply(z ^ (z >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    z = np.multiply(z ^ (z >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return z ^ (z >> np.uint64(31))


@rule
def uniform(key: Lane, counter: Lane, low: float, high: float) -> Lane:
    return low + (high - low) * (np.int64(bits(key, counter) >> np.uint64(11)) * 2.0**-53)


@rule
def fill(out: Array, key: Lane, draw: int, low: float, high: float) -> None:
    """Write a stream's `draw`-th uniform vector."""
    for k in lanes(len(out)):
        out[k] = uniform(key, draw * len(out) + position(k), low, high)


@rule
def waking(key: Lane, tick: Lane, agents: int) -> tuple[Lane, Lane]:
    """Who wakes at a tick, and the draw in [0, 1) that picks its partner."""
    word = bits(key, tick)
    who = np.int64(((word >> np.uint64(32)) * np.uint64(agents)) >> np.uint64(32))
    return who, np.int64(word & np.uint64(0xFFFFFFFF)) * 2.0**-32
