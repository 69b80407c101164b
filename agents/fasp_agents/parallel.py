"""Calls in several processes, which do not outlive the caller."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

import joblib
from joblib.externals.loky import ProcessPoolExecutor

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def parallel_map(
    function: Callable[..., Any], calls: Sequence[Sequence[Any]], workers: int
) -> Iterator[tuple[int, Future[Any]]]:
    """Each call's number and its future, as it finishes. Every process has its own pool, so a death breaks no other."""
    # loky takes the memory that torch loads for a leak, and replaces the worker between two jobs. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    count = min(joblib.effective_n_jobs(workers), len(calls))
    limits = {name: os.environ.get(name, str(max(joblib.cpu_count() // max(count, 1), 1))) for name in THREAD_LIMITS}
    pools: dict[int, Any] = {}
    running: dict[Future[Any], tuple[int, int]] = {}
    waiting = iter(enumerate(calls))

    def start(slot: int) -> None:
        if (call := next(waiting, None)) is not None:
            if slot not in pools:
                pools[slot] = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=limits)
            running[pools[slot].submit(function, *call[1])] = slot, call[0]

    try:
        for slot in range(count):
            start(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, number = running.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    pools.pop(slot).shutdown(kill_workers=True)
                start(slot)
                yield number, future
    finally:
        for pool in pools.values():
            pool.shutdown(kill_workers=bool(running))
