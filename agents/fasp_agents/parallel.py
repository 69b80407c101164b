"""Calls in several processes."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import joblib


def parallel_map(
    function: Callable[..., Any], calls: Iterable[Sequence[Any]], workers: int, ordered: bool = False
) -> Iterator[Any]:
    # joblib takes the memory that torch loads for a leak, and replaces the worker between two jobs. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    parallel = joblib.Parallel(
        workers, return_as="generator" if ordered else "generator_unordered", batch_size=1, pre_dispatch="n_jobs"
    )
    yield from parallel(joblib.delayed(function)(*arguments) for arguments in calls)
