"""The Python interface: define a chain, ask a question, get a typed result.

The solver and the report are imported only when they are used.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import Parameter, Signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from certify import questions
from certify.case.build import build
from certify.case.case import Case
from certify.case.events import WithEvents
from certify.case.keys import Keys
from certify.case.load import read_case
from certify.case.sampler import WithSampler
from certify.case.schema import Tables, validate, with_questions
from certify.case.scope import Definition
from certify.case.settings import checked, with_settings
from certify.case.simulator import Simulated
from certify.case.source import describe
from certify.core import InputError
from certify.core.certificate.checker import Verdict
from certify.results import Answer, Run


@dataclass(frozen=True)
class Results(Run):
    """A run. The result of each question that was asked is the attribute of its name."""

    def __post_init__(self) -> None:
        self.answers.update({name: replace(a, run=self) for name, a in self.answers.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in questions.NAMES:
            raise AttributeError(f"'Results' object has no attribute {name!r}")
        if name not in self.answers:
            raise AttributeError(f"this case asks {', '.join(self.answers)}, not {name}")
        return self.answers[name]

    def save(self, directory: str | os.PathLike[str]) -> tuple[Path, Path | None]:
        """Write the report and the certificate, and return their paths."""
        from certify.report import write

        return write(self, Path(directory))

    def __str__(self, only: Answer | None = None) -> str:
        from certify.report.headline import plain_text

        shown = (item for item in self.answers.items() if only is None or only is item[1])
        return "\n\n".join(plain_text(self.case, *item) for item in shown)

    def _repr_markdown_(self, only: Answer | None = None) -> str:
        from certify.report.markdown import summary

        names = [name for name, answer in self.answers.items() if only is None or only is answer]
        return "\n\n".join(summary(self, name) for name in names)


def load_case(path: str | os.PathLike[str], overrides: Mapping[str, str] | None = None) -> Case:
    """Read, validate and trace a case. Each override replaces a param by an expression."""
    return read_case(path, overrides or {}, questions.keys())


def run(case: Case | str | os.PathLike[str], **settings: Any) -> Results:
    """Answer every question of a case, or of the case file at a path. Nothing is written."""
    loaded = with_settings(case if isinstance(case, Case) else load_case(case), **settings)
    from certify.questions.run import answer

    return Results(**vars(answer(loaded)))


def check(
    certificate: dict[str, Any] | str | os.PathLike[str],
    replay: bool = False,
    time_limit: float | None = None,
) -> Verdict:
    """Derive the claims of a certificate again, on fresh draws unless `replay` is set.

    A check that outlasts `time_limit` seconds, by default an hour, is inconclusive.
    """
    limit = checked(time_limit=time_limit)
    if not isinstance(certificate, dict | str | os.PathLike):
        raise InputError(f"expected a certificate or its path, not {certificate!r:.60}")
    from certify.core.certificate import checker, format

    content = certificate if isinstance(certificate, dict) else format.read(Path(certificate))
    from certify.search import linear
    from certify.search.refinement import GUIDE

    return checker.check(content, GUIDE, linear, replay, **limit)


def _plain(keys: type[Keys], entries: Any) -> Any:
    """A question's arguments as a case file would give them, with a list wherever one belongs."""
    if not isinstance(entries, Mapping):
        return entries
    plain = dict(entries)
    for key in (key for key, field in keys.model_fields.items() if field.default == []):
        if isinstance(plain.get(key), Mapping):
            plain[key] = [plain[key]]
        elif isinstance(plain.get(key), tuple | range | np.ndarray):
            plain[key] = np.asarray(plain[key]).tolist()
    return plain


def _method(name: str, keys: type[Keys]) -> Callable[..., Any]:
    """The method that asks one question. Its parameters are the question's keys, then settings."""
    own = Signature(
        [
            Parameter("self", Parameter.POSITIONAL_ONLY),
            *(
                Parameter(
                    key,
                    Parameter.POSITIONAL_OR_KEYWORD,
                    default=Parameter.empty if field.is_required() else field.default,
                )
                for key, field in keys.model_fields.items()
            ),
            Parameter("settings", Parameter.VAR_KEYWORD),
        ]
    )

    def ask(*args: Any, **kwargs: Any) -> Any:
        entries = dict(own.bind(*args, **kwargs).arguments)
        chain, settings = entries.pop("self"), entries.pop("settings", {})
        return run(chain.case(**{name: entries}, **settings)).answers[name]

    vars(ask)["__signature__"], ask.__name__, ask.__doc__ = own, name, keys.__doc__
    return ask


class _Askable(Definition):
    """It has a method for each question, of that question's name."""

    def case(self, **entries: Any) -> Case:
        """Trace the chain with several questions, each a dict of its keys, and any settings."""
        known = questions.keys()
        asked = {k: _plain(keys, entries.pop(k)) for k, keys in known.items() if k in entries}
        case = build(self, validate(with_questions(Tables, known), asked), known)
        return with_settings(replace(case, source=describe(self, asked)), **entries)

    if TYPE_CHECKING:

        def __getattr__(self, question: str) -> Callable[..., Any]: ...


for _name, _keys in questions.keys().items():
    setattr(_Askable, _name, _method(_name, _keys))


class Chain(_Askable):
    """A Markov chain X' = step(X, noise) on a box.

    `step` takes its arguments by name from `state`, `noise`, `params` and `data`. It returns the
    next state: the one variable, a tuple in the order of `state`, or a dict. The other keywords of
    each question are settings, such as `seed`, `confidence` and `estimate`.
    """


class Events(_Askable, WithEvents):
    """A Markov chain in continuous time, on a box.

    `events` maps each event's name to a dict. Its "rate" is the event's rate, and any other key
    gives a state variable's value after the event. Each is a number, an expression, or a function
    that takes its arguments by name from `state`, `params` and `data`. Answers count time.
    """


class Simulator(_Askable, Simulated):
    """A Markov chain X' = step(X, rng), for a Python or Numba function that cannot be traced.

    X is a number, or an array of all the coordinates, and `rng` a NumPy generator. Any further
    parameters name `params` or `data`. The function returns the next state, followed by one number
    for each name in `returns`. A reward may use those names, and `convergence` needs "Df" among
    them. Every answer is an estimate: there is never a certificate.
    """


class Sampler(_Askable, WithSampler):
    """The Markov chain of a sampler, for one real state variable, which may be a vector.

    `log_density` is the target up to a constant: an expression, or a function that takes its
    arguments by name from `state`, `params` and `data`. `method` is "random_walk" or "independence"
    with a `proposal`, "mala" or "ula" with a `step_size`, or "hmc" with that and `leapfrog`.
    """
