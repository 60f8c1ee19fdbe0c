"""The density with which a step lands at a point, by a change of variables in some of its draws."""

from __future__ import annotations

from collections.abc import Sequence

from certify.core import NotCertified
from certify.core.graph import ONE, ZERO, Node, jacobian, jumps, mask, reduced, substitute, walk
from certify.core.model import Chain, premises, support_of
from certify.core.model.laws.exact import exact_density


def affine_in(f: Node, noise: Sequence[Node]) -> tuple[Node, list[Node]] | None:
    """(g, s) such that f = g + s . noise, if neither depends on that noise."""
    bits, slopes = mask(noise), jacobian([f], noise)[0]
    if mask(slopes) & bits or any(jumps(node) and node.uses & bits for node in walk([f])):
        return None
    return substitute([f], dict.fromkeys(noise, ZERO), reduced)[0], slopes


def innermost(f: Node) -> Node:
    """The deepest node of which f is a function, such as y in max(y, 0)."""
    while len(inner := {arg for arg in f.args if arg.uses}) == 1:
        (f,) = inner
    return f


def landing(chain: Chain, equations: Sequence[tuple[Node, Node, int]], factor: Node = ONE) -> Node:
    """An integrand whose mean is the joint density of some nodes at some values, times the
    conditional mean of `factor` there.

    Each equation has a node, its value and a draw. The node must be g + s Z in that draw, which no
    earlier node uses. So the change from those draws to the nodes is triangular.
    """
    solved: dict[Node, Node] = {}
    density, used = ONE, 0
    for node, value, j in equations:
        form = None
        if j < len(chain.z) and not used & chain.z[j].uses:
            form = affine_in(node, [chain.z[j]])
        if form is None or form[1][0] is ZERO:
            raise NotCertified("a coordinate is not an affine function of a draw of its own")
        g, s = substitute([form[0], *form[1]], solved)
        z = solved[chain.z[j]] = (value - g) / s
        density, used = density * exact_density(chain.noise[j].law, z) / abs(s), used | node.uses
    found = density * substitute([factor], solved)[0]
    premises.defined(chain, support_of(chain), [found])
    return found
