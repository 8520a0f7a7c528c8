import math

import numpy as np
import pytest

from tracefield.core import portable


def test_exp_and_log_are_within_a_few_last_bits_of_the_true_value():
    draw = np.random.default_rng(0)
    exponents = -(10 ** draw.uniform(-12, 2.7, 5000))
    assert portable.exp(exponents) == pytest.approx(np.exp(exponents), rel=1e-15, abs=0)
    values = 10 ** draw.uniform(-300, 300, 5000)
    assert portable.log(values) == pytest.approx(np.log(values), rel=1e-15, abs=0)


def test_the_edges_are_exact():
    assert portable.share_left(0.0, 5.0) == 1.0
    assert portable.log(1.0) == 0.0
    assert 0 < portable.exp(-math.inf) < 1e-200
    shares, exponents = np.array([0.0, 0.0, 1.0, 0.3]), np.array([0.0, 2.0, 7.0, 0.0])
    assert portable.power(shares, exponents).tolist() == [1.0, 0.0, 1.0, 1.0]
