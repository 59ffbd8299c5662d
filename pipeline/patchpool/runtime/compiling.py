"""Compiling kernels with Numba."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

Decorator = Callable[[Callable[..., Any]], Any]


def kernel(**options: Any) -> Decorator:
    """`njit` that lets other threads run, and keeps its machine code wherever it may write."""

    def compile_(function: Callable[..., Any]) -> Any:
        from numba import njit

        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # A read-only install, run by a user without a home folder.
            return njit(nogil=True, **options)(function)

    return compile_


def late_kernel(**options: Any) -> Decorator:
    """A `kernel` that loads Numba only once it is called. No other kernel can call it."""

    def defer(function: Callable[..., Any]) -> Any:
        compiled = cache(lambda: kernel(**options)(function))
        return wraps(function)(lambda *arguments: compiled()(*arguments))

    return defer
