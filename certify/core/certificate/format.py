"""The certificate file: one JSON object. docs/certificate-format.md specifies it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from certify.core import InputError
from certify.core.evidence import Charge, Record, Section, StoredModel
from certify.core.theorems.boxes.mixing import BoxedMixing
from certify.core.theorems.boxes.poisson import BoxedPoisson
from certify.core.theorems.convergence import ConvergenceSection
from certify.core.theorems.density import DensitySection
from certify.core.theorems.grid.density import GridDensity
from certify.core.theorems.grid.poisson import GridPoisson
from certify.core.theorems.last_step import LastStepMixing
from certify.core.theorems.listed.convergence import ListedConvergence, ListedMixing
from certify.core.theorems.listed.passage import ListedPassage
from certify.core.theorems.listed.poisson import ListedPoisson
from certify.core.theorems.listed.truncated import TruncatedLaw
from certify.core.theorems.pairs.mixing import PairedMixing
from certify.core.theorems.passage import PassageSection
from certify.core.theorems.paths.passage import SimulatedPassage
from certify.core.theorems.paths.stopping import SampledLaw
from certify.core.theorems.poisson import PoissonSection
from certify.core.theorems.series.passage import SeriesPassage

VERSION = 2
_READABLE = (1, 2)  # version 2 only adds to version 1
MOST_BYTES = 256 << 20


def _cells_unless_named(section: Any) -> Any:
    """Version 1 had one engine, and did not name it."""
    return {"engine": "cells", **section} if isinstance(section, dict) else section


S = TypeVar("S")
ByEngine: TypeAlias = Annotated[
    S, Field(discriminator="engine"), BeforeValidator(_cells_unless_named)
]


class Certificate(Record):
    """`seed` names the draws that the run used; only a replay reads it.

    The last fields list the theorems. A section may cite those above it as lemmas.
    """

    format: Literal["markov-certify"] = "markov-certify"
    version: int = VERSION
    title: str
    confidence: Annotated[float, Field(gt=0, lt=1)]
    seed: Annotated[int, Field(ge=0)]
    ledger: list[Charge]
    model: StoredModel
    convergence: ByEngine[ConvergenceSection | ListedConvergence] | None = None
    mixing: ByEngine[ListedMixing | PairedMixing | BoxedMixing | LastStepMixing] | None = None
    passage: ByEngine[PassageSection | ListedPassage | SeriesPassage | SimulatedPassage] | None = (
        None
    )
    poisson: ByEngine[PoissonSection | ListedPoisson | BoxedPoisson | GridPoisson] | None = None
    density: ByEngine[DensitySection | GridDensity] | None = None
    stopping: ByEngine[SampledLaw | TruncatedLaw] | None = None

    def sections(self) -> dict[str, Section]:
        return {name: value for name, value in self if isinstance(value, Section)}


def parse(data: Any) -> Certificate:
    if not isinstance(data, dict) or data.get("format") != "markov-certify":
        raise InputError("this is not a certificate: its `format` is not markov-certify")
    if data.get("version") not in _READABLE:
        found = str(data.get("version"))[:40]
        raise InputError(f"unknown certificate version {found}; this release reads up to {VERSION}")
    try:
        certificate = Certificate.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}") from None
    if not certificate.sections():
        raise InputError("the certificate claims nothing")
    return certificate


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"the key {key[:40]!r} appears twice")
        found[key] = value
    return found


def read(path: str | Path) -> dict[str, Any]:
    """The plain data of a well-formed certificate."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"the file is larger than {MOST_BYTES >> 20} MB")
        data: dict[str, Any] = json.loads(content, object_pairs_hook=_unique)
        parse(data)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    return data


def dumps(certificate: dict[str, Any]) -> str:
    """One line for each top-level key. Doubles are written so that they read back exactly."""
    lines = [
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False, separators=(',', ':'))}"
        for key, value in certificate.items()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"
