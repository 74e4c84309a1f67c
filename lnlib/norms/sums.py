"""numpy's `sum` and `mean`, made quicker for the small arrays of this course.

Choosing how to add takes longer than adding, so the choice is made once for each shape.
Here axes count from 0 and are in order, as `inputs.as_axes` returns them.
"""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from string import ascii_letters

import numpy as np

from lnlib.layer import Array, Shape

LONG = 4096  # A longer sum in float32 would start to swallow its small terms.
FEW = 64  # Up to this many rows, `dot` is done before `vecdot` has made up for its slow start.


class Tiled(tuple[int, ...]):
    """Axes whose means are wanted once for each place along axis 1. `BatchView` says why."""


@lru_cache(maxsize=256)
def number(value: float, dtype: np.dtype) -> Array:
    """`value` as an array. Beside a small array, a plain number doubles an operation's time."""
    return np.array(value, dtype)


def total(a: Array, axes: Shape) -> Array:
    """`a.sum(axes)`."""
    return _adder(a.shape, axes, a.dtype)(a)


@lru_cache(maxsize=256, typed=True)
def averager(shape: Shape, axes: Shape, dtype: np.dtype) -> Callable[[Array], Array]:
    """The function `a.mean(axes, keepdims=True)`, for arrays of this shape and dtype."""
    if isinstance(axes, Tiled):
        mean = averager(shape, tuple(axes), dtype)
        return lambda a: mean(a).repeat(shape[1], axis=1)
    count = prod(shape[axis] for axis in axes)
    if count.bit_count() == 1:  # For a power of two 1 / count is exact, which saves the division.
        return _adder(shape, axes, dtype, weight=1 / count, keepdims=True)
    add, divisor = _adder(shape, axes, dtype, keepdims=True), number(count, dtype)
    return lambda a: add(a) / divisor


@lru_cache(maxsize=256)
def _adder(
    shape: Shape, axes: Shape, dtype: np.dtype, weight: float = 1.0, keepdims: bool = False
) -> Callable[[Array], Array]:
    """The function `weight * a.sum(axes, keepdims=keepdims)`."""
    count = prod(shape[axis] for axis in axes)
    kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
    collapsed = tuple(size if axis in kept else 1 for axis, size in enumerate(shape))
    result = collapsed if keepdims else tuple(shape[axis] for axis in kept)
    if not 0 < count <= LONG:
        wide = np.promote_types(dtype, np.float64)
        return lambda a: (weight * a.sum(axes, wide)).astype(dtype).reshape(result)
    weights = np.full(count, weight, dtype)
    # Down the columns of a table, one product with a row of weights is quickest.
    if axes == (0,) and len(shape) <= 2 and not keepdims:
        return weights.dot
    if axes == (0,) and len(shape) == 2:
        return weights[None].dot
    if kept and axes + kept == tuple(range(len(shape))):
        return lambda a: weights.dot(a.reshape(count, -1)).reshape(result)
    # Along rows, one product would round differently as the batch grows, so each row gets its own.
    # That rounds alike for all rows if they all start at a multiple of 16 bytes.
    if kept + axes == tuple(range(len(shape))) and weights.nbytes % 16 == 0:
        if keepdims and len(axes) == 1 and prod(result) <= FEW:  # This adds just as vecdot does.
            return lambda a: a[..., None, :].dot(weights)
        if keepdims and len(axes) == 1:
            return lambda a: np.vecdot(weights, a)[..., None]
        return lambda a: np.vecdot(weights, a.reshape(-1, count)).reshape(result)
    letters = ascii_letters[: len(shape)]
    recipe = f"{letters}->{''.join(letters[axis] for axis in kept)}"
    return lambda a: weight * np.einsum(recipe, a).reshape(result)
