"""Adds up the enclosures of an integrand over noise boxes, or asks for a box to be split."""

import numpy as np

from certify.core import Floats, Ints
from certify.core.interval import add_up, larger, mul_up, scalar, smaller
from certify.core.interval import arithmetic as iv
from certify.core.tape import compiled

_HUGE = 1e100
_SKEW = 0.58  # a flat box's spread over its radius; a long tail is blamed as if it were flat
_INCURABLE = 0.02  # the weight of a jump that the noise does not move: the expectation jumps too


@scalar
def _add_to(total: Floats, cell: int, row: int, low: float, high: float, mass: iv.Pair) -> None:
    low, high = iv.rough_mul(low, high, mass[0], mass[1])
    total[cell, row, 0], total[cell, row, 1] = iv.rough_add(
        total[cell, row, 0], total[cell, row, 1], low, high
    )


@compiled(
    "void(f8[:,::1], f8[:,::1], i8[::1], f8[:,::1], f8[:,::1], f8[:,::1], f8[:,::1], f8[::1],"
    " f8[:,:,::1], f8[:,::1], i8[::1])"
)
def accumulate(
    low: Floats,
    high: Floats,
    cells: Ints,
    mass: Floats,
    spread: Floats,
    box_radius: Floats,
    cell_radius: Floats,
    tolerance: Floats,
    total: Floats,
    errors: Floats,
    split: Ints,
) -> None:
    """`low` and `high` hold the rows of `Integrand.pairs`, one column for each cell and noise box.

    With m the box's conditional mean, E[G_z (z - m)] is within radius(G_z) * spread of 0. So a box
    adds mass * (phi(c, m) +- that) to an output's row of `total`, and mass * G_x to the rows after
    it; or it adds mass times the plain enclosure, if that is narrower. A box whose error is worth
    reducing adds nothing, and gets in `split` the noise coordinate to halve; the others get -1.
    """
    d, m = len(cell_radius), len(spread)
    stride = 2 + d + m
    balance = 0.55 * m if m > 1 else 0.4  # a finer partition costs more in more dimensions
    outputs = (len(low) - d - m) // stride
    radius, blame, share = np.empty(d + m), np.empty(d + m), np.empty(d + m)
    slack, centred = np.empty(outputs), np.empty(outputs, np.bool_)
    for i in range(len(cells)):
        cell, steered, curable = cells[i], 1e-300, _INCURABLE
        for v in range(d + m):
            radius[v] = cell_radius[v, cell] if v < d else box_radius[v - d, i]
            blame[v] = 0.0
            share[v] = smaller(high[outputs * stride + v, i], _HUGE) * radius[v]
            steered += share[v]
            curable = 1.0 if v >= d and share[v] > 1e-200 else curable
        for k in range(outputs):
            row = k * stride
            plain = smaller((high[row, i] - low[row, i]) / 2, _HUGE)
            jump = smaller((high[row + 1, i] - low[row + 1, i]) / 2, _HUGE)
            slack[k], width, reach = 0.0, jump, jump + 1e-300
            for v in range(d + m):
                a, b = low[row + 2 + v, i], high[row + 2 + v, i]
                reach += smaller(larger(-a, b), _HUGE) * radius[v]
                if v < d:
                    width += smaller((b - a) / 2, _HUGE) * radius[v]
                else:
                    slack[k] = add_up(slack[k], mul_up(add_up(b, -a), spread[v - d, i]))
            slack[k] = mul_up(slack[k], 0.5)
            centred[k] = width + slack[k] < plain
            scale = 1.0 if centred[k] else plain / reach
            for v in range(d + m):
                a, b = low[row + 2 + v, i], high[row + 2 + v, i]
                speed = smaller((b - a) / 2 if centred[k] else larger(-a, b), _HUGE)
                size = radius[v] * (_SKEW if centred[k] and v >= d else 1.0)
                blame[v] += scale * (speed * size + curable * jump * (share[v] / steered))
        state_error, noise_error, worst = 0.0, 0.0, d
        for v in range(d):
            state_error += blame[v]
        for v in range(d, d + m):
            noise_error += blame[v]
            worst = v if blame[v] > blame[worst] else worst
        split[i] = -1
        if mass[1, i] * noise_error > tolerance[cell] and noise_error > balance * state_error:
            split[i] = worst - d
            continue
        weight = (mass[0, i], mass[1, i])
        for k in range(outputs):
            row, target = k * stride, k * (1 + d)
            if centred[k]:
                a, b = iv.add(low[row + 1, i], high[row + 1, i], -slack[k], slack[k])
                _add_to(total, cell, target, a, b, weight)
                for v in range(d):
                    a, b = low[row + 2 + v, i], high[row + 2 + v, i]
                    _add_to(total, cell, target + 1 + v, a, b, weight)
            else:
                _add_to(total, cell, target, low[row, i], high[row, i], weight)
        for v in range(d):
            errors[v, cell] += weight[1] * blame[v]
        errors[d, cell] += weight[1] * noise_error
