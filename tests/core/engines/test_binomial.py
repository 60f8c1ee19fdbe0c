"""The Clopper-Pearson bounds, against SciPy's beta quantiles."""

import pytest
from scipy import stats

from certify.core.engines.binomial import lower_bound, upper_bound


@pytest.mark.parametrize("risk", [0.01, 1e-9])
@pytest.mark.parametrize(
    ("count", "trials"), [(0, 1), (0, 5000), (3, 10), (9, 10), (40, 20_000), (400_000, 10**6)]
)
def test_the_bounds_are_valid_and_tight(count: int, trials: int, risk: float) -> None:
    high = stats.beta.isf(risk, count + 1, trials - count)
    assert high * (1 - 1e-12) <= upper_bound(count, trials, risk) <= high * (1 + 1e-5)
    low = stats.beta.ppf(risk, count, trials - count + 1) if count else 0.0
    assert low - 1e-6 <= lower_bound(count, trials, risk) <= low


def test_an_event_that_always_came_has_no_upper_bound() -> None:
    assert upper_bound(7, 7, 0.01) == upper_bound(0, 0, 0.01) == 1.0
