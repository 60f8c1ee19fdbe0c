"""Convergence of a listed chain: in total variation, and in the Wasserstein distance."""

from __future__ import annotations

from fractions import Fraction
from typing import Literal

from certify.core import NotCertified
from certify.core.engines import LARGEST_DENSE
from certify.core.evidence import Audit, Derivation, Reader, stored_domain
from certify.core.interval import above
from certify.core.theorems.convergence import ConvergenceSection, GeometricBound
from certify.core.theorems.distance import DistanceTerms, MixingTerms
from certify.core.theorems.listed import transport
from certify.core.theorems.listed.distances import Distances

_SHARP_MIXING = 1024  # the most states for which a sharp rate is worth its cubic cost


def _distances(section: DistanceTerms, model: Reader, audit: Audit) -> Distances:
    if section.domain != stored_domain(model.chain):  # a larger one may have a slower start
        raise NotCertified("the section's domain is not the model's")
    found = Distances(model.on(section.domain), section.question(model), audit.solver)
    classes = "Closed classes and periods", found.cycles.describe()
    audit.premises += [found.cycles.listing.premise(), classes]
    return found


class ListedMixing(MixingTerms):
    engine: Literal["matrix"] = "matrix"

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        found = _distances(self, model, audit)
        after, before = found.within(self.tolerance)
        claims = self.claiming(
            steps=found.time(after),
            longer_than=None if before is None else found.time(before),
            bounds=list(filter(None, [found.bound(_SHARP_MIXING)])),
        )
        return Derivation(claims, details=found)


class ListedConvergence(DistanceTerms):
    """W is at most the diameter of the listed states times the distance in total variation."""

    STREAM, DISTANCE = ConvergenceSection.STREAM, "W"
    engine: Literal["matrix"] = "matrix"

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        found = _distances(self, model, audit)
        steps = found.time(transport.ticks_to(found, self.tolerance))
        size = Fraction(transport.diameter(found.cycles.listing.states))
        bounds = [
            GeometricBound(rate=b.rate, premultiplier=above(size * Fraction(b.premultiplier)))
            for b in filter(None, [found.bound(LARGEST_DENSE)])
        ]
        return Derivation(self.claiming(steps=steps, bounds=bounds), details=found)
