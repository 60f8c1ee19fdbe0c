"""The keys of `[convergence]`."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field

from certify.case import states
from certify.case.keys import Keys
from certify.case.messages import located
from certify.case.opaque import Opaque
from certify.case.schema import Positive
from certify.case.scope import Scope
from certify.core import InputError
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence

_HIGHEST_ORDER = 8


class ConvergenceKeys(Keys):
    """Bound W(X_n, X_inf), from `start` or else from every state of a bounded domain."""

    start: dict[str, Any] | None = None
    tolerance: Positive = 0.01
    orders: list[Annotated[int, Field(ge=1, le=_HIGHEST_ORDER)]] = []

    def build(self, scope: Scope, chain: Chain) -> Convergence:
        orders = tuple(sorted(set(self.orders)))
        if isinstance(chain, Opaque) and chain.Df is None:
            raise InputError(
                "needs the step's local Lipschitz constant: return it after the next state, and "
                'give the Simulator returns=["Df"]'
            )
        if isinstance(chain, Opaque) and orders:
            raise InputError("orders: a Simulator gets no polynomial bounds")
        if chain.speed is not None and orders:
            raise InputError("orders: there are no polynomial bounds in continuous time")
        with located("start"):
            if self.start is None and not chain.bounded:
                raise InputError(
                    "this is required on an unbounded domain, where no bound is uniform"
                )
            start, noise = (None, ()) if self.start is None else states.start(self.start, scope)
        return Convergence(start=start, start_noise=noise, tolerance=self.tolerance, orders=orders)
