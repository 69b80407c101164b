"""Running jobs here with joblib, or on a Dask cluster."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor

import joblib

from fasp_agents.extras import require
from fasp_agents.leaderboard.jobs import Job, JobResult
from fasp_agents.parallel import parallel_map

Finished = tuple[int, JobResult | str]  # a job's number, and its outcome or its error

# SB3 draws from global generators, so two jobs in one process would change each other's results.
_ONE_AT_A_TIME = threading.Lock()


def attempt(number: int, job: Job) -> Finished:
    with _ONE_AT_A_TIME:
        try:
            return number, job.run()
        except (Exception, SystemExit) as error:
            return number, f"{type(error).__name__}: {error}"


def run_locally(jobs: Sequence[Job], workers: int) -> Iterator[Finished]:
    waiting = dict(enumerate(jobs))

    def finish(numbers: Sequence[int]) -> Iterator[Finished]:
        for number, outcome in parallel_map(attempt, [(number, jobs[number]) for number in numbers], workers):
            del waiting[number]
            yield number, outcome

    while waiting:
        try:
            yield from finish(list(waiting))
        except BrokenExecutor:  # a worker died; try the jobs that were running one by one, to find whose it was
            for number in list(waiting)[: joblib.effective_n_jobs(workers)]:
                try:
                    yield from finish([number])
                except BrokenExecutor:
                    del waiting[number]
                    yield number, "its process died"


def run_on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Finished]:
    require("cluster")
    from distributed import Client, as_completed

    with Client(address, set_as_default=False) as client:
        futures = {client.submit(attempt, number, job, pure=False): number for number, job in enumerate(jobs)}
        for future in as_completed(futures, loop=client.loop):
            yield future.result() if future.status == "finished" else (futures[future], "its worker died")
