"""`certify check`: derive every claim of a certificate again, trusting nothing that is stored."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from certify.core import Escapes, NotCertified, runtime
from certify.core.certificate.describe import describe
from certify.core.certificate.format import Certificate, parse
from certify.core.engines import Draws, Guide, Solver
from certify.core.evidence import Audit, Derivation, Reader, Record, Refuted, Section, stored_domain
from certify.core.graph import capped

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
    sections: Mapping[str, Section],
    seed: int,
    risk: float,
    guide: Guide,
    solver: Solver,
    issuing: bool = False,
) -> dict[str, Audit]:
    """An audit for each section. `risk` is shared equally among all the sampled statements."""
    count = sum(section.charges for section in sections.values())
    each, lemmas = risk / max(count, 1) * (1 - 1e-12), dict[str, Record]()  # rounded down
    return {
        name: Audit(
            Draws((seed, _TEST_STREAM, section.STREAM), each), guide, solver, issuing, lemmas
        )
        for name, section in sections.items()
    }


def derive(name: str, section: Section, model: Reader, audit: Audit) -> Derivation:
    """The claims that a section's evidence gives, and their grade. A run prints these, and a check
    compares the stated claims with them."""
    with capped(len(model.chain.axes) + len(model.chain.noise)), np.errstate(all="ignore"):
        found = section.derive(model, audit)
    if len(audit.ledger) != section.charges:
        raise NotCertified(f"{name} did not make the tests that it was charged for")
    graded = found.section.claiming(grade="statistical" if audit.ledger else "proved")
    if graded.domain != stored_domain(model.chain):
        audit.premises.append(
            ("Rounding leaves the declared box", f"all is proved on {graded.domain}")
        )
    if graded.grade == "proved":
        audit.lemmas[name] = graded
    return found._replace(section=graded)


def _findings(certificate: Certificate, model: Reader, tests: dict[str, Audit]) -> list[str]:
    findings = []
    for name, section in certificate.sections().items():
        if section.grade == "proved" and section.charges:
            raise NotCertified(f"{name} is graded proved, but rests on random draws")
        claims = section.findings(derive(name, section, model, tests[name]).section, model)
        if not claims:
            raise NotCertified(f"{name} claims nothing")
        findings += [f"{name} ({section.grade}): {claim}" for claim in claims]
    spent = sum(entry.probability for entry in certificate.ledger)
    entries = sum(len(audit.ledger) for audit in tests.values())
    if len(certificate.ledger) != entries or spent > 1 - certificate.confidence:
        raise NotCertified("the ledger does not account for the stated confidence")
    return findings


@runtime.serial_algebra
def check(
    data: dict[str, Any],
    guide: Guide,
    solver: Solver,
    replay: bool = False,
    time_limit: float = TIME_LIMIT,
) -> Verdict:
    """A malformed certificate raises InputError. No test takes more risk than the ledger states.

    The `guide` says where to split the noise, and the `solver` proposes solutions of equations.
    Neither can make a false claim pass.
    """
    certificate = parse(data)
    model = Reader(certificate.model)
    text = describe(certificate, model)
    seed = certificate.seed if replay else secrets.randbits(128)
    confidence = max(certificate.confidence, 0.0 if replay else LEAST_CONFIDENCE)
    tests = audits(certificate.sections(), seed, 1 - confidence, guide, solver)
    stated = min((entry.probability for entry in certificate.ledger), default=1.0)
    for audit in tests.values():
        audit.draws = replace(audit.draws, risk=min(audit.draws.risk, stated))
    try:
        with runtime.using(stop=runtime.clock.now() + time_limit):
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
