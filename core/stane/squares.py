"""Fetching the values of scattered nodes into lanes, eight nodes by eight values at a time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

SQUARE = 8


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose a square of vectors by interleaving its halves, once for each bit of its side."""
    half = len(rows) // 2
    picks = [
        ir.VectorType(ir.IntType(32), 2 * half)(
            [first + i // 2 + i % 2 * 2 * half for i in range(2 * half)]
        )
        for first in (0, half)
    ]
    for _ in range(half.bit_length()):
        rows = [
            builder.shuffle_vector(rows[i], rows[i + half], p) for i in range(half) for p in picks
        ]
    return rows


def _between_layouts(to_columns: bool) -> Any:
    """Move a square of 8 nodes by 8 values between a row per node and a row per value."""
    part = ir.VectorType(ir.FloatType(), SQUARE)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        by_node, nodes, by_value = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 3)
        )
        first_node, first_value, first_column = values[2], values[4], values[5]

        def address(array: Any, row: Any, column: Any) -> Any:
            width = builder.extract_value(array.shape, 1)
            start = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
            return builder.bitcast(start, part.as_pointer())

        offsets = [first_node.type(n) for n in range(SQUARE)]
        indexes = [
            builder.load(builder.gep(nodes.data, [builder.add(first_node, n)])) for n in offsets
        ]
        node_rows = [
            address(by_node, builder.sext(i, first_node.type), first_value) for i in indexes
        ]
        value_rows = [address(by_value, builder.add(first_value, n), first_column) for n in offsets]
        sources, targets = (node_rows, value_rows) if to_columns else (value_rows, node_rows)
        square = _transposed(builder, [builder.load(source, align=4) for source in sources])
        for target, row in zip(targets, square, strict=True):
            added = row if to_columns else builder.fadd(builder.load(target, align=4), row)
            builder.store(added, target, align=4)

    def typer(
        typing: Any, by_node: Any, nodes: Any, first: Any, by_value: Any, value: Any, column: Any
    ) -> Any:
        return types.none(by_node, nodes, types.intp, by_value, types.intp, types.intp), generate

    return intrinsic(typer)


# With n, v < 8: by_value[value + v, column + n] = by_node[nodes.flat[first + n], value + v]
gather_square = _between_layouts(to_columns=True)
# and the reverse, adding to by_node.
scatter_square = _between_layouts(to_columns=False)
