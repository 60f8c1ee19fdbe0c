"""The compiled loop of single samples, against torch's own gradients and Adam."""

import numpy as np
import pytest
import torch

from certify.learn import tuning
from certify.learn.paper.samples import Sample
from certify.learn.paper.single import Single


@pytest.mark.parametrize(("sizes", "ahead"), [([1, 7], 1), ([2, 5, 5], 2), ([6, 3, 3, 3], 1)])
def test_the_steps_are_those_of_torch(sizes, ahead):
    rng, steps, rate = np.random.default_rng(0), 30, 0.01
    x, y = rng.normal(size=(sizes[0], steps)), rng.normal(size=(ahead, sizes[0], 2 * steps))
    drawn = Sample(rng.normal(size=2 * steps), rng.normal(size=(ahead, 2 * steps)), y)
    drawn.h[0, ::3] = 0
    loop = Single(sizes, steps, rate, rng)
    u = loop.network()
    parameters = [part.clone().requires_grad_() for layer in u.layers for part in layer]
    u = type(u)(list(zip(parameters[::2], parameters[1::2], strict=True)))
    optimiser, average = torch.optim.Adam(parameters, lr=rate), [0] * len(parameters)

    def residual(column):
        values = u.forward(np.c_[x[:, column // 2], y[:, :, column].T])
        return values[0] - drawn.g[column] - torch.tensor(drawn.h[:, column]) @ values[1:]

    for t in range(steps):
        optimiser.zero_grad()
        (2 * residual(2 * t).detach() * residual(2 * t + 1)).backward()
        optimiser.step()
        newest = tuning.RECENCY / (t + tuning.RECENCY)
        average = [a + newest * (p.detach() - a) for a, p in zip(average, parameters, strict=True)]

    for first, last in ((0, 11), (11, steps)):
        part = Sample(*(array[..., 2 * first : 2 * last] for array in drawn))
        loop.advance(x[:, first:last], part)
    found = [part for layer in loop.network().layers for part in layer]
    for own, wanted in zip(found, average, strict=True):
        assert own.numpy() == pytest.approx(wanted.numpy(), abs=1e-5)
