"""All that speaks to Numba. It is imported only when a function is compiled or loaded."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, register_jitable, type_callable

from certify.core.interval import SCALARS, fma
from certify.core.tape.cache import ROUTINES
from certify.core.tape.opcodes import SWITCHES, Cases

# IEEE 754 arithmetic: no reordering, and a division by 0 gives inf or NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
_known: set[Callable[..., Any]] = set()

type_callable(fma)(lambda context: lambda a, b, c: types.float64(*[types.float64] * 3))
lower_builtin(fma, *[types.float64] * 3)(lambda context, builder, _, args: builder.fma(*args))


def _call(context: Any, builder: Any, function: Any, args: list[Any], count: int) -> list[Any]:
    """Emit a call on doubles, and convert its `count` results to doubles."""
    kind = context.typing_context.resolve_value_type(function)
    signature = context.typing_context.resolve_function_type(kind, (types.float64,) * len(args), {})
    result = context.get_function(kind, signature)(builder, args)
    wanted = types.UniTuple(types.float64, count) if count > 1 else types.float64
    result = context.cast(builder, result, signature.return_type, wanted)
    return list(cgutils.unpack_tuple(builder, result)) if count > 1 else [result]


def _emit_switch(cases: Cases, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """For each case: for i in range(lanes): ends[out + i] = function(ends[a + i], ...)."""
    code, lanes = args[:2]
    (out, *operands), arrays = (cgutils.unpack_tuple(builder, arg) for arg in args[2:])
    ends = [context.make_array(signature.args[3][0])(context, builder, a).data for a in arrays]
    known, done = (
        cgutils.alloca_once_value(builder, cgutils.false_bit),
        builder.append_basic_block(),
    )
    switch = builder.switch(code, done)

    def places(register: Any, lane: Any) -> list[Any]:
        return [builder.gep(end, [builder.add(register, lane)]) for end in ends]

    for case, (arity, function) in cases.items():
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(case, builder.block)
        with cgutils.for_range(builder, lanes) as loop:
            given = [builder.load(p) for a in operands[:arity] for p in places(a, loop.index)]
            results = _call(context, builder, function, given, len(ends))
            for result, place in zip(results, places(out, loop.index), strict=True):
                builder.store(result, place)
        builder.store(cgutils.true_bit, known)
        builder.branch(done)
    builder.position_at_end(done)
    return builder.load(known)


def compile_now(function: Any, signature: str, cache: str | None) -> Any:
    """The compiled function. `cache` is the folder in which Numba keeps it, if any."""
    while SWITCHES:
        operate, cases = SWITCHES.pop()
        SCALARS.extend(rule for _, rule in cases.values() if inspect.isfunction(rule))
        type_callable(operate)(lambda context: lambda code, lanes, registers, ends: types.boolean)
        lower_builtin(operate, *[types.Any] * 4)(partial(_emit_switch, cases))
    for helper in set(SCALARS) - _known:
        register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(helper)
        _known.add(helper)
    while ROUTINES:
        register_jitable(**_OPTIONS)(ROUTINES.pop())
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, cache
    try:
        return numba.njit(signature, cache=bool(cache), nogil=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = previous
