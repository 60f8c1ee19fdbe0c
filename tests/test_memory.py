"""Large models are worked on in pieces, or refused in words, before they fill the memory."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import certify
from certify.core import TooLarge, memory
from certify.core.engines.cells.tails import Truncation
from certify.core.graph import nodes as graph
from certify.core.graph.calculus import jacobian
from certify.core.interval.box import Box
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.core.tape import program
from certify.core.tape.pool import Pool
from certify.learn import spline
from certify.learn.family import Model
from certify.learn.transitions import Transitions
from certify.simulation import points
from certify.simulation.frame import Frame

(X,) = graph.variables("state", 1)


@contextmanager
def at_most(megabytes):
    points.PointProgram([X], [X]).values(np.zeros((1, 1)))  # so that compiling is not counted
    program.Program([X], [X]).bounds(Box.point(np.zeros((1, 1))))
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def normals(count):
    return Support((), (Noise("Z", make_law("normal", [0, 1])),) * count)


def test_the_gradient_of_a_long_sum_takes_linear_memory():
    z = normals(2000).z
    weighted = graph.total(k * v for k, v in enumerate(z, 1))
    with at_most(10):
        (row,) = jacobian([weighted], z)
    assert [slope.data for slope in row] == list(range(1, 2001))


def test_the_tails_of_many_coordinates():
    support, nothing = normals(2000), Box(*np.zeros((2, 0, 1)))
    total = graph.total(support.z)
    with at_most(20):
        remainder = Truncation([graph.apply("tanh", total)], support, (), nothing, 1e-5).remainder
    assert 0 < remainder(nothing).high[0, 0] < 2e-5
    many = normals(10_000)
    with pytest.raises(TooLarge, match="the noise's tails"):
        Truncation([graph.total(many.z)], many, (), nothing, 1e-5)


def test_training_data_are_drawn_in_pieces(monkeypatch):
    monkeypatch.setattr(memory, "PIECE", 1 << 16)
    support, x = normals(100), np.linspace(-1, 1, 200)[None]
    chain = Chain((Axis("x", -np.inf, np.inf),), support.noise, (X + graph.total(support.z) / 100,))
    with at_most(12):  # all the noise would take 41 MB
        data = Transitions.sample(chain, [], x, 256, np.random.default_rng(0))
    assert data.mean(data.y[0]) == pytest.approx(x[0], abs=0.01)


def test_pieces_of_a_program_give_the_same_bits(monkeypatch):
    tape, x = (
        points.PointProgram([graph.apply("exp", X), X / 3], [X]),
        np.linspace(0, 1, 101)[None],
    )
    whole = tape.values(x), *tape.bounds(Box(x, x + 1))
    monkeypatch.setattr(program, "OPERATIONS_AT_ONCE", 1)
    assert np.array_equal(whole, (tape.values(x), *tape.bounds(Box(x, x + 1))))


def test_a_long_iteration_gives_the_same_bits_step_by_step(monkeypatch):
    (z,), rng = graph.variables("noise", 1), np.random.default_rng(0)
    tape, start, noise = points.PointProgram([X / 3 + z, X * z], [X], [z]), *rng.random((2, 1, 12))
    whole = tape.iterate(start, lambda z: np.copyto(z, noise), noise.shape[1] // 3, 3)[0]
    monkeypatch.setattr(points, "OPERATIONS_AT_ONCE", 1)
    assert np.array_equal(
        tape.iterate(start, lambda z: np.copyto(z, noise), noise.shape[1] // 3, 3)[0], whole
    )


def test_pieces_of_a_spline_give_the_same_bits(monkeypatch):
    family = spline.Spline(Frame.of((Axis("x", 0, 1),) * 2, np.zeros(2), np.ones(2)), 36)
    theta = family.start().new_tensor(np.sin(np.arange(len(family.start()))))
    x = np.random.default_rng(0).random((2, 100))
    whole = Model(family, theta)(x)
    monkeypatch.setattr(memory, "PIECE", 100)
    monkeypatch.setattr(spline, "_MOST_KEPT", 0)
    assert np.array_equal(Model(family, theta)(x), whole)


def test_large_pools_do_not_each_keep_a_copy_of_the_data(monkeypatch):
    monkeypatch.setattr(memory, "PIECE", 1000)
    data = np.zeros(250_000)
    with at_most(5):  # the latest two stay joined
        pools = [Pool([np.full(1, k), data]) for k in range(10)]
        assert [pool.joined()[0] for pool in pools * 2] == [*range(10)] * 2


def halving():
    return certify.Chain(lambda x, Z: np.sin(x) / 2 + Z, {"x": (-2, 2)}, {"Z": "uniform(-1, 1)"})


def test_derived_graphs_are_capped(monkeypatch):
    monkeypatch.setattr(graph, "_DERIVED_BYTES", 0)
    assert "the tool's limit" in halving().convergence().reason


@pytest.mark.parametrize("settings", [{"learner": "network"}, {"method": "paper", "depth": 32}])
def test_a_network_that_cannot_fit_is_refused(settings):
    found = halving().poisson("x", width=10_000, **settings)
    assert "limit" in found.reason
    assert "--width" in found.advice
