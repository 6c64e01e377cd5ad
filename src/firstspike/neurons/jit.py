"""The decorators that compile every kernel."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

# Kernels never see NaN or signed zero, and saying so lets min and max become single instructions.
# Reassociation stays off: it would let the result depend on the vector width.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"nnan", "nsz", "contract"}}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _OptionalCache(FunctionCache):
    """Numba's cache of compiled code, except that a damaged file or a full disk only costs a compilation."""

    reported = False

    def _report(self, problem: str, error: Exception) -> None:
        if not _OptionalCache.reported:
            _OptionalCache.reported = True
            log.warning("Numba's cache in %s %s (%s). Compiling anew.", self.cache_path, problem, error)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it needs to compile, SciPy too, which takes a third of a second.
        # Compiled code only needs its runtime, and a compilation imports the rest for itself.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception as error:  # unpickling a damaged file can raise anything
            self._report("is damaged", error)
            with suppress(OSError):
                self.flush()  # so that the new code can take its place
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Exception as error:
            self._report("cannot be written", error)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile serially and without the GIL, which is safe under threads and after `fork`.

    The cache notices edits to one file only, so a kernel calls no compiled function from another.
    Write reductions as loops: loading a kernel that calls `sum`, `cumsum` or `iinfo` imports SciPy.
    """
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = _OptionalCache(function)  # `cache=True` does this with the plain class
    return cast(Function, compiled)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into its caller, so that the caller's loop can be vectorised."""
    return cast(Function, numba.njit(**_OPTIONS, **_INLINED)(function))
