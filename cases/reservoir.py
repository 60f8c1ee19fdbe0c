"""A reservoir that is fed by a storm, then drains through an outlet for some days."""

import numpy as np
from scipy import stats

import certify


def step(level, rain, outlet, days):
    level = np.minimum(level + rain, 1)  # the excess spills
    for _ in range(days):
        level = level - outlet * np.sqrt(level + 0.25) * np.tanh(2 * level)
    return np.maximum(level, 0)


chain = certify.Chain(
    step,
    state={"level": (0, 1)},
    noise={"rain": stats.uniform(0, 0.4)},
    params={"outlet": 0.05, "days": 4},
)
