"""numpy's settings while a norm runs."""

from collections.abc import Callable
from contextvars import Context
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# To apply a short row to a table, numpy first fills a buffer of this many values with its copies.
# The usual size is 8,192. A tile of `BatchView` is as long as this smaller one, so it needs none.
BUFFER = 2048

# numpy keeps its settings in a Context. Entering a ready one is much quicker than `np.errstate`.
_SETTINGS = Context()
_SETTINGS.run(np.seterr, all="ignore")
_SETTINGS.run(np.setbufsize, BUFFER)


def quietly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run `function` without numpy's warnings. The caller's own settings stay as they are."""

    @wraps(function)
    def quiet(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # Only one call at a time can be inside a Context, so each gets a copy.
        return _SETTINGS.copy().run(function, *args, **kwargs)

    return quiet
