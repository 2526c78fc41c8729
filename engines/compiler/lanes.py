"""What the words of `common/lanes.py` mean when compiled, and array views that count no references."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from ...common import lanes

Function = Callable[..., Any]

# Rules allocate nothing, so reference counting can go. Numba has only a private option for that.
INLINED = {"_nrt": False, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
VECTOR, MATRIX = types.float64[::1], types.float64[:, ::1]


def view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array, item = context.make_array(kind)(context, builder), context.get_constant(types.intp, 8)
    strides = [builder.mul(shape[1], item), item] if len(shape) == 2 else [item]
    data = builder.bitcast(data, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=None)
    return array._getvalue()


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def on_stack(_: Any, rows: Any, width: Any) -> Any:
    """A small matrix of constant size, which the compiler may keep in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = context.get_data_type(types.float64), rows.literal_value * width.literal_value
        return view(context, builder, MATRIX, cgutils.alloca_once(builder, *cells), list(arguments))

    return MATRIX(rows, width), emit


@intrinsic  # type: ignore[untyped-decorator]
def block(_: Any, array: Any, start: Any, rows: Any, width: Any) -> Any:
    """`array[start : start + rows]`, unchecked, for rows of `width` numbers; a vector's width is 1."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(array)(context, builder, arguments[0])
        data = builder.gep(whole.data, [builder.mul(arguments[1], arguments[3])])
        return view(context, builder, array, data, list(arguments[2 : 2 + array.ndim]))

    return array(array, types.intp, types.intp, types.intp), emit


def _means(word: Function, meaning: Function, **options: Any) -> None:
    overload(word, jit_options=INLINED | options)(wraps(meaning)(lambda *_: meaning))


def _inner(rows: Any, vector: Any) -> float:
    result = 0.0
    for k in range(len(vector)):
        result += rows[k] * vector[k]
    return result


def _squared_distance(one: Any, other: Any) -> float:
    result = 0.0
    for k in range(len(one)):
        result += (one[k] - other[k]) ** 2
    return result


def _accumulate(sums: Any, weights: float, rows: Any) -> None:
    for k in range(len(sums)):
        sums[k] += weights * rows[k]


def _middle(values: Any) -> Any:
    """Hoare's selection."""
    rank, low, high = len(values) // 2, 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while pivot < values[right]:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


_means(lanes.middle, _middle)
_means(lanes.lanes, lambda count: range(count))
_means(lanes.position, lambda lane: lane)
_means(lanes.total, lambda values: values)
_means(lanes.peak, lambda values: values)
_means(lanes.clamp, lambda values, low, high: min(max(values, low), high))
_means(lanes.inner, _inner, fastmath={"reassoc", "nsz"})
_means(lanes.squared_distance, _squared_distance, fastmath={"reassoc", "nsz"})
_means(lanes.accumulate, _accumulate)


@type_callable(lanes.floats)  # type: ignore[untyped-decorator]
def _floats_type(context: Any) -> Function:
    return lambda state: VECTOR if isinstance(state, types.Bytes) else state


@lower_builtin(lanes.floats, types.Buffer)  # type: ignore[untyped-decorator]
def _floats(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A view of a message's bytes. `np.frombuffer` would need reference counting."""
    if isinstance(signature.args[0], types.Array):
        return arguments[0]
    source = context.make_helper(builder, signature.args[0], arguments[0])
    return view(context, builder, VECTOR, source.data, [builder.sdiv(source.nitems, source.nitems.type(8))])


@type_callable(lanes.tail)  # type: ignore[untyped-decorator]
def _tail_type(context: Any) -> Function:
    return lambda state, start: VECTOR


@lower_builtin(lanes.tail, types.Buffer, types.Integer)  # type: ignore[untyped-decorator]
def _tail(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    whole = context.make_array(VECTOR)(context, builder, _floats(context, builder, signature, arguments))
    left = builder.sub(whole.nitems, arguments[1])
    count = builder.select(builder.icmp_signed(">", left, left.type(0)), left, left.type(0))
    return view(context, builder, VECTOR, builder.gep(whole.data, [arguments[1]]), [count])


def take(values: Any, places: Any) -> Any:
    """Some of an array's values as a tuple, whose length the compiler knows."""


@overload(take, jit_options=INLINED)
def _take(values, places):  # type: ignore[no-untyped-def]
    if not len(places):
        return lambda values, places: ()
    return lambda values, places: (values[places[0]],) + take(values, places[1:])  # noqa: RUF005
