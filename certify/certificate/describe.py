"""The model and questions of a certificate as text, written from the graph that was checked."""

from __future__ import annotations

import hashlib
from collections import Counter

from certify.certificate.convergence import ConvergenceSection
from certify.certificate.format import Certificate
from certify.certificate.model import Reader
from certify.chain.graph import Node, walk
from certify.chain.laws import Noise

_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "pow": "**",
}
_LONGEST_INLINE = 100


def _plain(name: str) -> str:
    """A name from the file can be neither long nor pass for more of the model."""
    return name if name.replace("[", "").replace("]", "").isidentifier() else ascii(name[:40])


def _expressions(
    model: Reader, noise: tuple[Noise, ...], roots: list[tuple[str, Node]]
) -> list[str]:
    nodes = walk(node for _, node in roots)
    reads = Counter(arg for node in nodes for arg in node.args)
    axes = [_plain(axis.name) for axis in model.chain.axes]
    names = {
        "state": axes,
        "next": [f"next_{a}" for a in axes],
        "noise": [_plain(n.name) for n in noise],
    }
    text: dict[Node, str] = {}
    lines: list[str] = []
    for node in nodes:
        args = [text[arg] for arg in node.args]
        if not args:
            text[node] = (
                repr(node.data) if node.op == "const" else names[node.data[0]][node.data[1]]
            )
            continue
        if node.op == "lookup":
            digest = hashlib.sha256(node.data.values.tobytes()).hexdigest()[:8]
            text[node] = f"table_{digest}[{args[0]}]"
        elif node.op in _INFIX:
            text[node] = f"({args[0]} {_INFIX[node.op]} {args[1]})"
        else:
            text[node] = f"{node.op}({', '.join(args)})"
        if len(text[node]) > (_LONGEST_INLINE if reads[node] < 2 else 30):
            lines.append(f"%{len(lines)} = {text[node]}")
            text[node] = f"%{len(lines) - 1}"
    return lines + [f"{label} = {text[node]}" for label, node in roots]


def describe(certificate: Certificate, model: Reader) -> str:
    chain, noise = model.chain, model.chain.noise
    roots = [(f"{_plain(a.name)}'", f) for a, f in zip(chain.axes, chain.step or (), strict=False)]
    notes = []
    for name, section in certificate.sections().items():
        if isinstance(section, ConvergenceSection):
            question = section.question(model)
            noise += question.start_noise
            starts = zip(chain.axes, question.start or (), strict=False)
            roots += [(f"convergence: start {_plain(a.name)}", node) for a, node in starts]
            notes += ["convergence: from every start"] * (question.start is None)
        else:
            terms = vars(section.question(model)).items()
            roots += [(f"{name}: {key}", node) for key, node in terms if isinstance(node, Node)]
    states = [
        f"{_plain(a.name)} in [{a.low!r}, {a.high!r}]" + ", an integer" * a.integer
        for a in chain.axes
    ]
    laws = [
        f"{_plain(n.name)} ~ {n.law}"
        + f", without replacement (subset {n.subset})" * (n.subset is not None)
        for n in noise
    ]
    return "\n".join([*states, *laws, *_expressions(model, noise, roots), *notes])
