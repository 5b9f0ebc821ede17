"""How every Numba kernel is compiled: serial, free of the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums and fuse multiplications. Blanket fastmath would also drop infinities and NaN checks.
REORDER = {"reassoc", "contract", "nsz", "arcp"}


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function of plain arrays; `options` go to `numba.njit`."""

    def decorate(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        try:
            return cast(Function, njit(cache=True, **settings)(function))
        except RuntimeError:  # neither the install nor the home folder is writable
            return cast(Function, njit(**settings)(function))

    return decorate
