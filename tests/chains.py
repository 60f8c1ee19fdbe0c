"""Small cases written on the spot."""

from certify import load_case
from certify.questions.run import answer

UNIFORM, NORMAL, LINE = 'u = "uniform(0, 1)"', 'Z = "normal(0, 1)"', "x = [-inf, inf]"
FROM_ZERO = "[convergence]\nstart = { x = 0 }"


def solve(folder, state, noise, step, question=FROM_ZERO):
    """The run of a case whose tables have these lines."""
    path = folder / "case.toml"
    path.write_text(f"[state]\n{state}\n[noise]\n{noise}\n[step]\n{step}\n{question}\n")
    return answer(load_case(path))


def holds(value, truth, width=None, error=None, doubt=0.0):
    """The bracket contains the truth, and is no wider, nor the estimate further off, than this."""
    if width is not None:
        assert value.bracket.lower - doubt <= truth <= value.bracket.upper + doubt
        assert value.bracket.upper - value.bracket.lower <= width * abs(truth)
    if error is not None:
        assert abs(value.estimate - truth) <= error * abs(truth)
