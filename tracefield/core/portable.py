"""exp and log that give the same bits on every CPU.

numpy's and libm's versions pick their instructions at run time, and their last bit varies, which
would change a mission's digest. These use only operations that IEEE 754 defines exactly. They
take whole arrays, so a tick with thousands of deadlines stays cheap.
"""

import functools
import math
from typing import Any

import numpy as np

# ln 2 in two parts. The first has trailing zero bits, so its product with an exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_EXP_SERIES = [1 / math.factorial(power) for power in range(14, -1, -1)]
_ATANH_SERIES = [2 / power for power in range(23, 0, -2)]
# Keeps results clear of subnormal numbers, which some libraries make the CPU flush to zero.
_LOWEST_EXPONENT = -600.0


def _polynomial(coefficients: list[float], x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def exp(x: Any) -> Any:
    """e ** x for x <= 0."""
    x = np.maximum(x, _LOWEST_EXPONENT)
    twos = np.rint(x / (_LN2_HIGH + _LN2_LOW))
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    return np.ldexp(_polynomial(_EXP_SERIES, rest), twos.astype(np.int32))


def log(x: Any) -> Any:
    """The natural logarithm of x > 0."""
    mantissa, twos = np.frexp(x)
    low = mantissa < 0.7071067811865476
    mantissa, twos = mantissa + mantissa * low, twos - low
    ratio = (mantissa - 1) / (mantissa + 1)
    return twos * _LN2_HIGH + (twos * _LN2_LOW + ratio * _polynomial(_ATANH_SERIES, ratio * ratio))


def power(share: Any, exponent: Any) -> Any:
    """share ** exponent for shares from 0 to 1, and exponents of 0 or more."""
    zero = share == 0
    return np.where(zero, exponent == 0, exp(exponent * log(share + zero)))


@functools.lru_cache(maxsize=256)
def share_left(rate: float, elapsed: float) -> float:
    return float(exp(-rate * elapsed))
