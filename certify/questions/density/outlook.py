"""What can be certified for `[density]`, as far as that is known before any training."""

from __future__ import annotations

import contextlib

from certify.core import NotCertified
from certify.core.model import Chain
from certify.core.theorems.density import Density
from certify.questions.density.kernel import checked_kernel, doeblin_constant
from certify.questions.outlook import if_drift_is_found


def outlook(chain: Chain, question: Density) -> str:
    try:
        kernel = checked_kernel(chain, question)
    except NotCertified as failure:
        return f"No answer: {failure}."
    try:
        e = doeblin_constant(kernel)
    except NotCertified as failure:
        with contextlib.suppress(NotCertified):
            from certify.questions.density.grid import spreading_draws  # it loads SciPy's solvers

            spreading_draws(chain, question)
            return if_drift_is_found("proved")
        return f"An estimate only: {failure}."
    return f"The premises hold, with a Doeblin constant near {e:.3g}. The grade can be `proved`."
