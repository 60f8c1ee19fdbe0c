"""Adam steps on single samples, compiled: a forward pass, backpropagation and the update."""

import math

import numpy as np

from certify.core import Floats, Ints
from certify.core.tape import compiled

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8  # torch's defaults
_NO_GRADIENT = 1e-100  # with 0, a saturated unit's moments would become subnormal, which is slow


@compiled("void(f8[:,::1], i8[::1], f8[:,:,::1], f8[::1], f8[:,:,::1], f8, f8, i8)")
def take_steps(
    adam: Floats,
    sizes: Ints,
    points: Floats,
    g: Floats,
    factors: Floats,
    rate: float,
    recency: float,
    done: int,
) -> None:
    """Step t descends along 2 R grad R'. R is the sum over p of factors[t, 0, p] u(points[t, p]),
    less g[t], and R' has factors[t, 1].

    The rows of `adam` are the parameters, their two moments, and their average over the steps, in
    which step t weighs about t^(recency - 1). `sizes` counts the inputs, and the units of each
    hidden layer. A layer's parameters are its weights from each input in turn, and then its
    biases; the output's are last.
    """
    theta, mean, square, average = adam[0], adam[1], adam[2], adam[3]
    gradient, top = np.full(len(theta), _NO_GRADIENT), len(theta) - sizes[-1] - 1
    units = np.empty((points.shape[1], len(sizes), sizes.max()))
    slopes = np.empty((len(sizes), sizes.max()))  # of 2 R R', in each unit's value
    output, output_gradient = theta[top:], gradient[top:]
    for t in range(len(points)):
        R = -g[t]
        for p in range(points.shape[1]):
            at = 0
            for i in range(sizes[0]):
                units[p, 0, i] = points[t, p, i]
            for k in range(1, len(sizes)):
                m, n, layer = sizes[k - 1], sizes[k], units[p, k]
                layer[:n] = 0.0
                for i in range(m + 1):
                    weights, value = theta[at:], units[p, k - 1, i] if i < m else 1.0
                    for j in range(n):
                        layer[j] += value * weights[j]
                    at += n
                for j in range(n):
                    layer[j] = 1 / (1 + math.exp(-layer[j]))
            u, layer = output[-1], units[p, -1]
            for j in range(sizes[-1]):
                u += output[j] * layer[j]
            R += factors[t, 0, p] * u

        for p in range(points.shape[1]):
            at, scale, layer, slope = top, 2 * R * factors[t, 1, p], units[p, -1], slopes[-1]
            if scale == 0:
                continue
            output_gradient[-1] += scale
            for j in range(sizes[-1]):
                output_gradient[j] += scale * layer[j]
                slope[j] = scale * output[j]
            for k in range(len(sizes) - 1, 0, -1):
                m, n, layer, slope = sizes[k - 1], sizes[k], units[p, k], slopes[k]
                at -= (m + 1) * n
                for j in range(n):
                    slope[j] *= layer[j] * (1 - layer[j])
                for i in range(m + 1):
                    own, value = gradient[at + i * n :], units[p, k - 1, i] if i < m else 1.0
                    for j in range(n):
                        own[j] += value * slope[j]
                for i in range(m if k > 1 else 0):
                    weights, total = theta[at + i * n :], 0.0
                    for j in range(n):
                        total += weights[j] * slope[j]
                    slopes[k - 1, i] = total

        step = rate / (1 - _BETA_1 ** (done + t + 1.0))
        unbias = 1 / (1 - _BETA_2 ** (done + t + 1.0))
        for j in range(len(theta)):
            mean[j] = _BETA_1 * mean[j] + (1 - _BETA_1) * gradient[j]
            square[j] = _BETA_2 * square[j] + (1 - _BETA_2) * gradient[j] ** 2
            theta[j] -= step * mean[j] / (math.sqrt(square[j] * unbias) + _EPSILON)
            gradient[j] = _NO_GRADIENT
        newest = recency / (done + t + recency)
        for j in range(len(theta)):
            average[j] += newest * (theta[j] - average[j])
