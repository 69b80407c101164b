"""Threads for large batches. numba's own pool is unsafe across a fork, so this one is Python's."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba

AGENTS_PER_THREAD = 16_384  # with less work than this, waking a thread costs more than it saves


def thread_count(agent_steps: int) -> int:
    return max(1, min(int(numba.config.NUMBA_NUM_THREADS), agent_steps // AGENTS_PER_THREAD))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "fasp")


def run_all(jobs: Sequence[Callable[[], int]]) -> list[int]:
    waiting = [_pool().submit(job) for job in jobs[1:]]
    try:
        first = jobs[0]()
    finally:
        rest = [future.result() for future in waiting]
    return [first, *rest]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
