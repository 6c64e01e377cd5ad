"""The decorators that compile every kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never see NaN or signed zero, and saying so lets min and max become single instructions.
# Reassociation stays off: it would let the result depend on the vector width.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "contract"}}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile serially and without the GIL, which is safe under threads and after `fork`.

    The cache notices edits to one file only, so a kernel calls no compiled function from another.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a helper into its caller, so that the caller's loop can be vectorised."""
    return cast(Function, numba.njit(**_OPTIONS, **_INLINED)(function))
