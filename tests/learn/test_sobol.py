"""Sobol points, against those of SciPy."""

import numpy as np
import pytest
from scipy.stats import qmc

from certify.learn import sobol


@pytest.mark.parametrize("count", [1, 16, 300])
def test_sobol_points_are_scipys(count, monkeypatch, tmp_path):
    expected = qmc.Sobol(60, scramble=False).random_base2(9)[:count].T
    assert np.array_equal(sobol.sobol_points(60, count), expected)
    monkeypatch.setattr(sobol, "_FILE", tmp_path / "missing")
    assert np.array_equal(sobol.sobol_points(60, count), expected)
