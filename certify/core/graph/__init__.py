"""Expressions as graphs: nodes, operators and derivatives."""

from certify.core.graph import operators  # registers
from certify.core.graph.affine import Form, affine_form, combination, direction, is_linear, rational
from certify.core.graph.branches import choose, conditions, jumps, tested
from certify.core.graph.calculus import Switches, by_cases, jacobian
from certify.core.graph.domains import always_defined, in_domain, restriction
from certify.core.graph.nodes import (
    ONE,
    ZERO,
    Node,
    Operand,
    Table,
    apply,
    capped,
    clipped,
    constant,
    fold,
    mask,
    power,
    rebuilt,
    reduced,
    rewritten,
    substitute,
    total,
    unguarded,
    unrolled,
    variable,
    variables,
    walk,
)
from certify.core.graph.operators.tables import check_curve, tables_of
from certify.core.graph.record import OPERATORS
