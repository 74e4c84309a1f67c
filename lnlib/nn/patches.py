"""Cut images into overlapping patches, and add such patches back into images.

Which pixel goes where depends only on the shapes, so it is worked out once. No number given to
`take` is out of range, so its mode "wrap" changes only the speed.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lnlib.layer import Array, Shape


def cut_patches(x: Array, size: int, stride: int) -> Array:
    """[batch, height, width, channels] -> [batch, down, across, size, size, channels]."""
    batch, height, width, channels = x.shape
    border = np.zeros((batch, 1, channels), x.dtype)  # This one pixel serves the whole border.
    pixels = np.concatenate([x.reshape(batch, height * width, channels), border], axis=1)
    return pixels.take(_patch_pixels(height, width, size, stride), axis=1, mode="wrap")


def add_patches(patches: Array, shape: Shape, size: int, stride: int) -> Array:
    """The gradient of `cut_patches`: a pixel collects from every place where a patch used it."""
    batch, height, width, channels = shape
    (first, *later), rows = _uses(batch, height, width, size, stride)
    places = patches.reshape(-1, channels)
    sums = np.empty((rows.size, channels), patches.dtype)
    sums[len(first) :] = 0  # A long stride skips some pixels.
    places.take(first, axis=0, out=sums[: len(first)], mode="wrap")
    for use in later:
        sums[: len(use)] += places.take(use, axis=0, mode="wrap")
    return sums.take(rows, axis=0, mode="wrap")


@lru_cache(maxsize=64)
def _patch_pixels(height: int, width: int, size: int, stride: int) -> Array:
    """Number an image's pixels in reading order, the border last, and return each patch's."""
    numbers = np.arange(height * width).reshape(height, width)
    padded = np.pad(numbers, size // 2, constant_values=numbers.size)
    return sliding_window_view(padded, (size, size))[::stride, ::stride].copy()


@lru_cache(maxsize=16)
def _uses(batch: int, height: int, width: int, size: int, stride: int) -> tuple[list[Array], Array]:
    """The places of the pixels' first uses, second uses and so on, and each pixel's row in them.

    The busiest pixels come first. So those that have a second or a third use are the top rows.
    """
    pixels = _patch_pixels(height, width, size, stride).ravel()
    counts = np.bincount(pixels, minlength=height * width)[: height * width]
    busiest = np.argsort(-counts, kind="stable")
    places = np.argsort(pixels, kind="stable")  # Each pixel's places now lie side by side.
    starts = (counts.cumsum() - counts)[busiest]
    uses = [places[starts[counts[busiest] > use] + use] for use in range(counts.max())]
    images = np.arange(batch)
    rows = np.add.outer(images, batch * busiest.argsort().reshape(height, width))
    return [np.add.outer(use, pixels.size * images).ravel() for use in uses], rows
