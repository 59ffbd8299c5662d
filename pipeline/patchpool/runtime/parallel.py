"""Running work on every core, or on a Dask cluster.

Callers cut their work into pieces that depend on the data alone. Each piece runs on one thread,
BLAS included, and results come back in order, so no result depends on the number of workers.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

from patchpool.errors import PatchpoolError

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()
_setup_lock = threading.RLock()

Lock = threading.RLock
one_at_a_time = Lock()
"""For quick work that two threads must not do at once."""

much_memory = threading.RLock()
"""Held by a thread whose work takes so much memory that no other should do the like meanwhile."""


def workers() -> int:
    """How many threads to use: `PATCHPOOL_WORKERS`, or else every core this process may use."""
    if chosen := os.environ.get("PATCHPOOL_WORKERS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise PatchpoolError(f"PATCHPOOL_WORKERS is {chosen!r}: set it to 1 or more.")
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pieces(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def batches(length: int, most: int) -> list[slice]:
    """Pieces for work whose results do not depend on them: large, but enough for every core."""
    return pieces(length, most if is_worker() else min(max(length // (4 * workers()), 1), most))


def imap(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads: lazy, in order, and only a few items ahead. Nested calls run inline."""
    if is_worker():
        yield from map(function, items)
        return
    count = workers()
    pool = ThreadPoolExecutor(count, initializer=_become_worker)
    running: deque[Future[Result]] = deque()
    try:
        with _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is repeated only after further imports."""
    return ThreadpoolController()


def is_worker() -> bool:
    return getattr(_this_thread, "is_worker", False)


def each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `function` on every item for its effect."""
    deque(imap(function, items), maxlen=0)


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`imap`, on the workers of the Dask scheduler that the environment names, if it names one."""
    if not os.environ.get("DASK_SCHEDULER_ADDRESS"):
        yield from imap(function, items)
        return
    client = _client()
    for name in [name for name in sys.modules if name.startswith("patchpool.own.")]:
        import_module("cloudpickle").register_pickle_by_value(sys.modules[name])  # Workers lack it.
    for future in client.map(
        _run_remotely, items, function=client.submit(_Box, function), pure=False
    ):
        yield future.result()


def spread_width() -> int:
    """How many items `spread` works on at once."""
    if os.environ.get("DASK_SCHEDULER_ADDRESS"):
        return max(1, sum(_client().nthreads().values()))
    return workers()


def slot() -> int:
    """This Dask worker's number among the workers on its host; 0 outside a cluster."""
    return getattr(_this_thread, "slot", 0)


def once(build: Callable[..., Result]) -> Callable[..., Result]:
    """Remember `build`'s latest results, and let threads that want one wait for the first."""
    remembered = lru_cache(maxsize=4)(build)

    def get(*key: Any) -> Result:
        with _setup_lock:
            return remembered(*key)

    return get


def on_gpu_thread(function: Callable[[], Result]) -> Result:
    """Run `function` on the one thread that talks to the GPU, whose plans are kept per thread."""

    def run(number: int) -> Result:
        _this_thread.slot = number
        return function()

    return _gpu_thread().submit(run, slot()).result()


@once
def _gpu_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)


def _become_worker() -> None:
    _this_thread.is_worker = True


@cache
def _client() -> Any:
    try:
        from distributed import Client

        return Client(timeout=10)
    except ModuleNotFoundError:
        raise PatchpoolError("A cluster needs Dask: install patchpool's `cluster` extra.") from None
    except OSError:
        raise PatchpoolError(
            f"No Dask scheduler answers at {os.environ['DASK_SCHEDULER_ADDRESS']}. "
            "Start one, or unset DASK_SCHEDULER_ADDRESS to run here."
        ) from None


class _Box:
    """Holds a function, so that Dask sends it to each worker once and not with every item."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.call = function


def _run_remotely(item: Any, function: _Box) -> Any:
    from distributed import get_client, get_worker

    if not hasattr(_this_thread, "slot"):
        me = get_worker().address
        host = me.rpartition(":")[0]
        neighbours = [other for other in get_client().nthreads() if other.startswith(f"{host}:")]
        _this_thread.slot = sorted(neighbours).index(me)
        threadpool_limits(1, "blas")
        _become_worker()
    return function.call(item)
