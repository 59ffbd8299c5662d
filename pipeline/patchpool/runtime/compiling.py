"""Compiling kernels with Numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` that lets other threads run, and keeps its machine code wherever it may write."""

    def compile_(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # A read-only install, run by a user without a home folder.
            return njit(nogil=True, **options)(function)

    return compile_
