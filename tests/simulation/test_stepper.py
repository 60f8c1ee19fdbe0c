"""Blocks of steps against single steps, shared noise, and steps that leave the domain."""

import numpy as np
import pytest

import certify
from certify.core import Escapes
from certify.simulation import tuning
from certify.simulation.stepper import Stepper


def chain_of(step, domain=(-np.inf, np.inf)):
    return (
        certify.Chain(step, {"x": domain}, {"Z": "uniform(0, 1)"})
        .case(poisson={"reward": "x"})
        .chain
    )


@pytest.fixture(params=[50, 1 << 18], ids=["short blocks", "one block"], autouse=True)
def block_size(request, monkeypatch):
    monkeypatch.setattr(tuning, "NUMBERS_AT_ONCE", request.param)


def test_blocks_are_single_steps():
    chain, x = chain_of(lambda x, Z: x / 2 + Z), np.array([[0.0, 1.0, 5.0]])
    stepper = Stepper(chain, [chain.x[0] * chain.z[0], chain.z[0]])
    blocks = list(stepper.blocks(x, 20, np.random.default_rng(0)))
    states, extras = (np.concatenate(part, axis=1) for part in zip(*blocks, strict=True))
    assert len(np.unique(extras[1])) == 60
    for n, z in enumerate(extras[1, :, None]):
        y, extra = stepper(x, z)
        assert np.array_equal(states[:, n], y) and np.array_equal(y, x / 2 + z)
        assert np.array_equal(extras[:, n], extra) and np.array_equal(extra[:1], x * z)
        x = y


def test_strides_count_across_blocks():
    stepper = Stepper(chain_of(lambda x, Z: x + 1))
    seen = stepper.every(np.zeros((1, 3)), 7, 4, np.random.default_rng(0))
    assert [x[0, 0] for x in seen] == [7, 14, 21, 28]


def test_copies_share_their_noise_and_paths_do_not():
    stepper, x = (
        Stepper(chain_of(lambda x, Z: x / 2 + Z)),
        np.array([[0.0, 0, 0, 1024, 1024, 1024]]),
    )
    first, second = stepper.after(x, 10, np.random.default_rng(0), copies=2).reshape(2, 3)
    assert second - first == pytest.approx([1, 1, 1])
    assert len(set(first)) == 3


def test_an_escape_names_the_state_that_it_left():
    stepper = Stepper(chain_of(lambda x, Z: x + 1, (0, 10)))
    with pytest.raises(Escapes, match=r"x = 9\.25"):
        stepper.after(np.array([[0.0, 2.25]]), 20, np.random.default_rng(0))


def test_a_rounding_error_past_a_face_is_put_back():
    stepper = Stepper(chain_of(lambda x, Z: x + 1e-12, (0, 1)))
    assert stepper.after(np.ones((1, 1)), 5, np.random.default_rng(0)) == 1
