"""A short run of a matrix row as one value, which the compiler keeps in vector registers.

Numba vectorises loops over arrays, but sends every partial sum through memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# This many columns fit in the registers of any current processor, and all their rows in its cache.
PANEL = 32

_VECTOR = ir.VectorType(ir.DoubleType(), PANEL)


class _PanelType(types.Type):
    pass


_PANEL = _PanelType("panel")
register_model(_PanelType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@intrinsic
def zero_panel(_: Any) -> Any:
    return _PANEL(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load_panel(_: Any, matrix: Any, row: Any, left: Any) -> Any:
    """`matrix[row, left:left + PANEL]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _PANEL(matrix, types.intp, types.intp), emit


@intrinsic
def store_panel(_: Any, matrix: Any, row: Any, left: Any, panel: Any) -> Any:
    """`matrix[row, left:left + PANEL] = panel`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(matrix, types.intp, types.intp, _PANEL), emit


@intrinsic
def add_panel(_: Any, total: Any, factor: Any, panel: Any) -> Any:
    """`total + factor * panel`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, panel = arguments
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), PANEL), None)
        first = builder.insert_element(ir.Constant(_VECTOR, None), factor, ir.IntType(32)(0))
        scaled = builder.fmul(
            builder.shuffle_vector(first, first, zeros), panel, flags=["contract"]
        )
        return builder.fadd(total, scaled, flags=["contract"])

    return _PANEL(_PANEL, types.float64, _PANEL), emit
