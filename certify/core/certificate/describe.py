"""The model and questions of a certificate as text, written from the graph that was checked."""

from __future__ import annotations

import hashlib
from collections import Counter

from certify.core.certificate.format import Certificate
from certify.core.evidence import Reader, safe_names, stored_domain
from certify.core.graph import OPERATORS, Node, Table, tables_of, walk

_LONGEST_INLINE = 100  # characters of an expression
_LONGEST_SHOWN = 20  # numbers of a table


def _numbers(table: Table) -> str:
    values = table.values
    shown = f"{values.tolist()}, " if values.size <= _LONGEST_SHOWN else ""
    return f"{values.size} numbers, {shown}SHA-256 {hashlib.sha256(values.tobytes()).hexdigest()}"


def _expressions(names: dict[str, list[str]], roots: list[tuple[str, Node]]) -> list[str]:
    nodes = walk(node for _, node in roots)
    reads = Counter(arg for node in nodes for arg in node.args)
    tables: dict[Table, str] = {}
    text: dict[Node, str] = {}
    lines: list[str] = []
    for node in nodes:
        args = [text[arg] for arg in node.args]
        if not args:
            text[node] = (
                repr(node.data) if node.op == "const" else names[node.data[0]][node.data[1]]
            )
            continue
        args += [tables.setdefault(table, f"table#{len(tables)}") for table in tables_of(node)]
        if node.op == "lookup":
            text[node] = f"{args[1]}[{args[0]}]"
        elif node.op == "dot":
            half = len(args) // 2
            text[node] = f"([{', '.join(args[:half])}] @ [{', '.join(args[half:])}])"
        elif infix := OPERATORS[node.op].infix:
            text[node] = f"({args[0]} {infix} {args[1]})"
        else:
            text[node] = f"{node.op}({', '.join(args)})"
        if len(text[node]) > (_LONGEST_INLINE if reads[node] < 2 else 30):
            lines.append(f"%{len(lines)} = {text[node]}")
            text[node] = f"%{len(lines) - 1}"
    data = [f"{name}: {_numbers(table)}" for table, name in tables.items()]
    return data + lines + [f"{label} = {text[node]}" for label, node in roots]


def describe(certificate: Certificate, model: Reader) -> str:
    chain, noise = model.chain, model.chain.noise
    roots = [(f"{a.name}'", f) for a, f in zip(chain.axes, chain.step or (), strict=False)]
    roots += [("in continuous time, steps come at the rate", chain.speed)] if chain.speed else []
    notes = []
    for name, section in certificate.sections().items():
        if section.domain != stored_domain(chain):
            box = " x ".join(map(str, section.domain)).replace("None", "unbounded")
            notes.append(f"{name}: on the larger domain {box}")
        question = section.question(model)
        noise += question.start_noise
        starts = zip(chain.axes, question.start or (), strict=False)
        roots += [(f"{name}: start {a.name}", node) for a, node in starts]
        roots += [(f"{name}: {key}", v) for key, v in vars(question).items() if isinstance(v, Node)]
        notes += [f"{name}: from every start"] * (getattr(section, "start", ()) is None)
    states = [
        f"{a.name} in [{a.low!r}, {a.high!r}]" + ", an integer" * a.integer for a in chain.axes
    ]
    names = {"state": [a.name for a in chain.axes]}
    names["next"] = safe_names((f"next_{a.name}" for a in chain.axes), "next", names["state"])
    names["noise"] = safe_names((n.name for n in noise), "noise", names["state"] + names["next"])
    laws = [
        f"{name} ~ {n.law}" + f", without replacement (subset {n.subset})" * (n.subset is not None)
        for name, n in zip(names["noise"], noise, strict=True)
    ]
    return "\n".join([*states, *laws, *_expressions(names, roots), *notes])
