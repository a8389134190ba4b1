"""A vector of 32 floats as a numba value, so that a kernel handles 32 pairs in each step.

numba does not vectorise `exp`, `log`, or loops whose depth is a rank known only at run time. With
this type the kernels read as scalar code, and LLVM maps them to whatever vector unit the processor
has. `+ - * /` and `abs` work on lanes and mix with numbers. A yes or no for each lane is a bit of
one uint32.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32
LINE = 16  # values of four bytes in a line of the cache
Lanes = Any  # for annotations: the type exists only inside compiled code

kernel = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(inline="always", error_model="numpy")

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_WHOLE = 1.5 * 2**23  # adding it rounds a float32 to a whole number, left in its lowest bits
_FUSE = ("contract",)  # a * b + c may become one instruction


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Lanes as they are, or a number copied into every lane."""
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _operation(emit: Callable[..., Any], gives: Any = _LANES) -> Any:
    """Wrap LLVM code for one or two operands, each of them lanes or a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *operand) for operand in operands))

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda typing, a: (gives(a), generate))
    return intrinsic(lambda typing, a, b: (gives(a, b), generate))


def _llvm(builder: Any, name: str, *values: Any, gives: Any = _FLOATS, **options: Any) -> Any:
    kind = ir.FunctionType(gives, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values, **options)


def _times_power_of_two(builder: Any, x: Any, n: Any) -> Any:
    """x 2^n, where n has had `_WHOLE` added."""
    shift = builder.shl(builder.bitcast(n, _INTS), _INTS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(x, _INTS), shift), _FLOATS)


def _binary_exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTS), _INTS([23] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTS([127] * WIDTH)), _FLOATS)


def _sign_bits(builder: Any, x: Any) -> Any:
    negative = builder.icmp_signed("<", builder.bitcast(x, _INTS), _INTS(None))
    return builder.bitcast(negative, ir.IntType(32))


def _times_sign(builder: Any, x: Any, y: Any) -> Any:
    sign = builder.and_(builder.bitcast(y, _INTS), _INTS([-(2**31)] * WIDTH))
    return builder.bitcast(builder.xor(builder.bitcast(x, _INTS), sign), _FLOATS)


def _total(builder: Any, x: Any) -> Any:
    zero = ir.FloatType()(0)
    return _llvm(builder, "vector.reduce.fadd", zero, x, gives=zero.type, fastmath=("reassoc",))


spread = _operation(lambda b, x: x)
maximum = _operation(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _operation(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
above = _operation(
    lambda b, x, y: b.bitcast(b.fcmp_ordered(">", x, y), ir.IntType(32)), types.uint32
)
sign_bits = _operation(_sign_bits, types.uint32)
times_sign = _operation(_times_sign)
total = _operation(_total, types.float32)
_ldexp = _operation(_times_power_of_two)
_exponent = _operation(_binary_exponent)


def _teach(operators: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    compiled = _operation(emit)
    for symbol in operators:
        if emit.__code__.co_argcount == 2:
            overload(symbol)(lambda a: (lambda a: compiled(a)) if a == _LANES else None)
        else:
            overload(symbol)(
                lambda a, b: (lambda a, b: compiled(a, b)) if _LANES in (a, b) else None
            )


_teach((operator.add, operator.iadd), lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_teach((operator.sub, operator.isub), lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_teach((operator.mul, operator.imul), lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_teach((operator.truediv,), lambda b, x, y: b.fdiv(x, y))
_teach((operator.neg,), lambda b, x: b.fneg(x))
_teach((abs,), lambda b, x: _llvm(b, "fabs", x))


@intrinsic
def where(typing: Any, bits: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes whose bit is set, and `no` in the others."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = [_spread(context, builder, values[i], signature.args[i]) for i in (1, 2)]
        return builder.select(builder.bitcast(values[0], _FLAGS), *choices)

    return _LANES(types.uint32, yes, no), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _FLOATS.as_pointer())


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    """The 32 values from a position in a contiguous float32 array, counted as if it were flat."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_LANES(array, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def store(typing: Any, array: Any, position: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (
        (types.none(array, types.intp, _LANES), generate) if array.dtype == types.float32 else None
    )


@intrinsic
def accumulate(typing: Any, array: Any, position: Any, value: Any) -> Any:
    """Add to the values that `load` would give."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        summed = builder.fadd(builder.load(address, align=4), values[2], flags=_FUSE)
        builder.store(summed, address, align=4)

    return (
        (types.none(array, types.intp, _LANES), generate) if array.dtype == types.float32 else None
    )


@intrinsic
def accumulate_product(typing: Any, array: Any, position: Any, x: Any, y: Any) -> Any:
    """Add x·y to 16 values, two lanes to each: half the stores, for sums that end in `total`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        half = ir.VectorType(ir.FloatType(), WIDTH // 2)
        address = builder.bitcast(_address(context, builder, signature, values), half.as_pointer())
        summed = builder.load(address, align=4)
        for first in (0, WIDTH // 2):
            picks = ir.VectorType(ir.IntType(32), half.count)(
                list(range(first, first + half.count))
            )
            a, b = (builder.shuffle_vector(lanes, lanes, picks) for lanes in values[2:])
            summed = builder.fadd(summed, builder.fmul(a, b, flags=_FUSE), flags=_FUSE)
        builder.store(summed, address, align=4)

    return types.none(array, types.intp, _LANES, _LANES), generate


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Ask for a value to be brought into cache, without waiting. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, flag = _address(context, builder, signature, values), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, soon, as data

    return types.none(array, types.intp), generate


@kernel
def scratch(n_vectors: int) -> Any:
    """Zeroed room for some vectors, starting on a cache line: straddling one halves the speed."""
    room = np.zeros(n_vectors * WIDTH + LINE, dtype=np.float32)
    skip = np.intp(-room.ctypes.data % 64) // 4
    return room[skip : skip + n_vectors * WIDTH]


def aligned(*shape: int) -> Any:
    """The same for an array made outside compiled code, where NumPy asks for large memory pages."""
    size = math.prod(shape)
    return scratch.py_func(size // WIDTH + 1)[:size].reshape(shape)


# 2^f for f in [-1/2, 1/2], to 1e-7.
_POWER = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef
)
# e^-40 is nothing beside any sum here, yet far from the denormal numbers that stall a processor.
_FAR = 40.0


@njit(forceinline=True)
def decay(x: Lanes) -> Lanes:
    """exp(-|x|), and never less than exp(-_FAR)."""
    y = minimum(abs(x), _FAR) * -np.log2(np.e)
    n = y + _WHOLE
    f = y + (_WHOLE - n)
    c = _POWER
    return _ldexp(c[0] + f * (c[1] + f * (c[2] + f * (c[3] + f * (c[4] + f * c[5])))), n)


@njit(forceinline=True)
def log1p(q: Lanes) -> Lanes:
    """log(1 + q) for 0 <= q < 2^100, accurate for tiny q too."""
    n = _exponent((q + 1.0) * np.sqrt(2.0))
    scale = _ldexp(1.0, _WHOLE - n)
    f = q * scale + (scale - 1.0)  # 1 + q = 2^n (1 + f), with 1 + f within a factor √2 of 1
    s = f / (f + 2.0)
    z = s * s
    return s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9))))) + n * np.log(2.0)


@njit(forceinline=True)
def sigmoid(x: Lanes) -> Lanes:
    e = decay(x)
    return where(above(x, 0.0), 1.0, e) / (e + 1.0)


@njit(forceinline=True)
def softplus(x: Lanes) -> Lanes:
    """log(1 + exp(x))."""
    return maximum(x, 0.0) + log1p(decay(x))
