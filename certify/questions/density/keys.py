"""The keys of `[density]`."""

from __future__ import annotations

from typing import Any

from certify.case.keys import Keys, formula, places
from certify.case.opaque import Opaque
from certify.case.schema import Positive
from certify.case.scope import Scope
from certify.core import InputError
from certify.core.model import Chain
from certify.core.theorems.density import Density


class DensityKeys(Keys):
    """The stationary density, from a transition density or else from the step."""

    kernel: Any = None
    region: dict[str, Any] | None = None
    at: list[dict[str, Any]] = []
    precision: Positive = 0.01

    @property
    def needs_step(self) -> bool:
        return self.kernel is None

    def build(self, scope: Scope, chain: Chain) -> Density:
        if isinstance(chain, Opaque):
            raise InputError("needs a kernel or a traced step, so a Simulator cannot ask it")
        kernel = None
        if self.kernel is not None:
            following = {f"next_{name}": scope.inputs("next", name) for name in scope.shapes}
            if taken := sorted(following.keys() & scope.names.keys()):
                raise InputError(f"kernel: {taken[0]!r} names the next state; rename the other")
            kernel = formula("kernel", self.kernel, scope, chain.z, following)
        return Density(
            kernel=kernel, precision=self.precision, **places(self.region, self.at, scope)
        )
