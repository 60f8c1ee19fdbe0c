"""`certify check`: derive every claim of a certificate again, trusting nothing that is stored."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from certify.core import Escapes, NotCertified, runtime
from certify.core.certificate.describe import describe
from certify.core.certificate.format import AnySection, Certificate, parse
from certify.core.engines import Draws
from certify.core.evidence import Audit, Reader, Refuted, charges
from certify.core.graph import capped
from certify.core.theorems import convergence, density, passage, poisson

_CHECKS: dict[str, Callable[[Reader, Any, Audit], list[str]]] = {
    "convergence": convergence.check,
    "passage": passage.check,
    "poisson": poisson.check,
    "density": density.check,
}
LEAST_CONFIDENCE = 0.99  # of a fresh check, whatever the file asks for
TIME_LIMIT = 3600.0  # seconds
_TEST_STREAM = 1  # training and the pilot draws use other branches of the seed


@dataclass(frozen=True)
class Verdict:
    """What checking a certificate found. `model` is the model that was checked, as text.

    `findings` has one sentence for each claim, and `confidence` is that of the check's own draws.
    """

    outcome: Literal["confirmed", "refuted", "inconclusive"]
    model: str
    findings: tuple[str, ...]
    confidence: float | None = None
    replay: bool = False


def audits(
    sections: Mapping[str, AnySection], seed: int, confidence: float, issuing: bool
) -> dict[str, Audit]:
    """An audit for each section. The risk is shared equally among all the sampled statements."""
    count = charges(proof for section in sections.values() for proof in section.proofs())
    risk = (1 - confidence) / max(count, 1) * (1 - 1e-12)
    return {
        name: Audit(Draws((seed, _TEST_STREAM, list(_CHECKS).index(name)), risk), issuing)
        for name in sections
    }


def _findings(certificate: Certificate, model: Reader, tests: dict[str, Audit]) -> list[str]:
    findings = []
    for name, section in certificate.sections().items():
        if section.grade == "proved" and charges(section.proofs()):
            raise NotCertified(f"{name} is graded proved, but rests on random draws")
        claims = _CHECKS[name](model, section, tests[name])
        if not claims:
            raise NotCertified(f"{name} claims nothing")
        findings += [f"{name} ({section.grade}): {claim}" for claim in claims]
    spent = sum(entry.probability for entry in certificate.ledger)
    entries = sum(len(audit.ledger) for audit in tests.values())
    if len(certificate.ledger) != entries or spent > 1 - certificate.confidence:
        raise NotCertified("the ledger does not account for the stated confidence")
    return findings


def check(data: dict[str, Any], replay: bool = False, time_limit: float = TIME_LIMIT) -> Verdict:
    """A malformed certificate raises InputError. No test takes more risk than the ledger states."""
    certificate = parse(data)
    model = Reader(certificate.model)
    text = describe(certificate, model)
    seed = certificate.seed if replay else secrets.randbits(128)
    confidence = max(certificate.confidence, 0.0 if replay else LEAST_CONFIDENCE)
    tests = audits(certificate.sections(), seed, confidence, issuing=False)
    stated = min((entry.probability for entry in certificate.ledger), default=1.0)
    for audit in tests.values():
        audit.draws = replace(audit.draws, risk=min(audit.draws.risk, stated))
    stop, inputs = time.monotonic() + time_limit, len(model.chain.axes) + len(model.chain.noise)
    try:
        with runtime.using(stop=stop), capped(inputs), np.errstate(all="ignore"):
            findings = _findings(certificate, model, tests)
    except (Refuted, Escapes) as failure:
        return Verdict("refuted", text, (str(failure),), replay=replay)
    except NotCertified as failure:
        return Verdict("inconclusive", text, (str(failure),), replay=replay)
    except (ArithmeticError, MemoryError, RecursionError) as failure:
        reason = f"the check ran out of range or of memory: {failure!r:.200}"
        return Verdict("inconclusive", text, (reason,), replay=replay)
    sampled = any(audit.ledger for audit in tests.values())
    return Verdict("confirmed", text, tuple(findings), confidence if sampled else 1.0, replay)
