"""Student's t distribution, which the standard library lacks."""

import functools
import math


def tail(t: float, freedom: int) -> float:
    """The chance of a value above `t`, by the finite series for whole degrees of freedom."""
    angle, is_odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    cosine = math.cos(angle)
    term, total = cosine if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    within = math.sin(angle) * total
    return max((1 - (2 / math.pi * (angle + within) if is_odd else within)) / 2, 0.0)


@functools.cache
def critical(chance: float, freedom: int) -> float:
    """The `t` whose tail is `chance`, for a chance of up to a half."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if tail(math.tan(middle), freedom) > chance else (low, middle)
    return math.tan(high)
