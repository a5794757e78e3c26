"""Eight numbers side by side in a vector register, for kernels.

Numba vectorises long loops only. The split search works on many short rows of eight, so it names
the vector operations itself. LLVM turns them into whatever the processor has, with the same
results everywhere. Lanes take + - * and, as floats, /.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.floating = isinstance(dtype, types.Float)
        super().__init__(name=f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


register_model(_Lanes)(_LanesModel)


def _operation(describe: Callable[..., Any]) -> Callable[..., Any]:
    """Register a function that takes Numba types and returns a signature and a code generator."""
    return cast(Callable[..., Any], intrinsic(describe))


def _add_operator(symbol: Any, on_integers: str, on_floats: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Lanes) and left == right else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, on_floats if signature.args[0].floating else on_integers)(*args)

    type_callable(symbol)(lambda context: result_type)
    lower_builtin(symbol, _Lanes, _Lanes)(generate)


_add_operator(operator.add, "add", "fadd")
_add_operator(operator.sub, "sub", "fsub")
_add_operator(operator.mul, "mul", "fmul")
_add_operator(operator.truediv, "sdiv", "fdiv")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, start_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    start = context.cast(builder, args[1], start_type, types.intp)
    if context.enable_boundscheck:
        for place in (start, builder.add(start, start.type(LANES - 1))):
            cgutils.do_boundscheck(context, builder, place, array.nitems)
    vector = context.get_value_type(_Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)(order))


def _call_llvm(builder: Any, name: str, result: Any, value: Any) -> Any:
    shape = ir.FunctionType(result, [value.type])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}")
    return builder.call(function, [value])


@_operation
def load(typing: Any, array: Any, start: Any) -> Any:
    """Return the eight values of a contiguous array from `start`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _Lanes(array.dtype)(array, start), generate


@_operation
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, start, _Lanes(array.dtype)), generate


@_operation
def splat(typing: Any, value: Any) -> Any:
    """Return `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        return _shuffle(builder, builder.insert_element(empty, args[0], _INDEX(0)), [0] * LANES)

    return _Lanes(value)(value), generate


@_operation
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return lanes.dtype(lanes, types.intp), generate


@_operation
def with_lane(typing: Any, lanes: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.insert_element(args[0], args[2], args[1])

    return lanes(lanes, types.intp, lanes.dtype), generate


def _picker(comparison: str, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if lanes.floating else builder.icmp_signed
        return builder.select(compare(comparison, *args), *args)

    return lanes(lanes, lanes), generate


@_operation
def minimum(typing: Any, left: Any, right: Any) -> Any:
    return _picker("<", left)


@_operation
def maximum(typing: Any, left: Any, right: Any) -> Any:
    return _picker(">", left)


def _reducer(name: str, integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = _call_llvm(builder, f"vector.reduce.{name}.v{LANES}i32", _INDEX, args[0])
        return builder.sext(value, ir.IntType(64))

    return types.int64(integers), generate


@_operation
def least(typing: Any, integers: Any) -> Any:
    return _reducer("smin", integers)


@_operation
def greatest(typing: Any, integers: Any) -> Any:
    return _reducer("smax", integers)


@_operation
def is_above(typing: Any, integers: Any, bounds: Any) -> Any:
    """Return 1 in the lanes that are above their bound, and 0 in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.icmp_signed(">", *args), args[0].type)

    return integers(integers, integers), generate


@_operation
def all_at_least(typing: Any, integers: Any, floors: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        short = builder.bitcast(builder.icmp_signed("<", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("==", short, short.type(0))

    return types.boolean(integers, integers), generate


@_operation
def total(typing: Any, floats: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        for gap in (4, 2, 1):
            vector = builder.fadd(
                vector, _shuffle(builder, vector, [index ^ gap for index in range(LANES)])
            )
        return builder.extract_element(vector, _INDEX(0))

    return floats.dtype(floats), generate


@_operation
def sqrt(typing: Any, floats: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, f"sqrt.v{LANES}f{floats.dtype.bitwidth}", args[0].type, args[0])

    return floats(floats), generate


def _converter(instruction: str, source: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(_Lanes(dtype)))

    return _Lanes(dtype)(source), generate


@_operation
def to_float32(typing: Any, integers: Any) -> Any:
    return _converter("sitofp", integers, types.float32)


@_operation
def to_int32(typing: Any, floats: Any) -> Any:
    """Round towards zero."""
    return _converter("fptosi", floats, types.int32)


@_operation
def pick(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two whole numbers, and stop LLVM from making a branch of a coin toss."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate
