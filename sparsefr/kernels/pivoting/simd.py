"""Vectors of doubles that live in registers, for numba kernels.

The loops of a Cholesky update are too short for the compiler to vectorize well by itself. LLVM
splits these vectors to fit whatever processor it compiles for. Indices are flat and unchecked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDE = 32  # eight AVX registers: as many candidates as one pass can update


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = ir.VectorType(ir.DoubleType(), lanes)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer()), vector


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address, vector = _address(context, builder, signature, args, lanes)
            return builder.load(address, align=8, typ=vector)

        return Vector(lanes)(array, types.intp), emit

    return load


load4, load_wide = _loader(4), _loader(WIDE)


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(
            args[2], _address(context, builder, signature, args, vector.lanes)[0], align=8
        )
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of four lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c, d = (builder.extract_element(args[0], ir.IntType(32)(lane)) for lane in range(4))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(vector), emit


def _define(python_operator: Any, instruction: str) -> None:
    """Give vectors an operator, whose left operand may also be a number."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first, second = args
            if not isinstance(left, Vector):
                first = builder.insert_element(second, first, ir.IntType(32)(0))
                zeros = ir.Constant(ir.VectorType(ir.IntType(32), right.lanes), None)
                first = builder.shuffle_vector(first, first, zeros)
            return getattr(builder, instruction)(first, second, flags=("contract",))

        return right(left if isinstance(left, Vector) else types.float64, right), emit

    @overload(python_operator)
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(right, Vector) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
