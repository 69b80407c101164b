"""Running jobs in processes here, or on a Dask cluster."""

import pickle
import threading
from collections.abc import Iterator, Sequence
from typing import cast

from joblib.externals.loky.process_executor import TerminatedWorkerError

from fasp_agents.extras import require
from fasp_agents.leaderboard.jobs import Job, JobResult
from fasp_agents.parallel import parallel_map

Finished = tuple[int, JobResult | str]  # a job's number, and its outcome or its error

# SB3 draws from global generators, so two jobs in one process would change each other's results.
_ONE_AT_A_TIME = threading.Lock()


def attempt(pickled: bytes) -> JobResult | str:
    """The job is unpickled here, so that a package which a worker lacks gives an error like any other."""
    with _ONE_AT_A_TIME:
        try:
            return cast(Job, pickle.loads(pickled)).run()
        except (Exception, SystemExit) as error:
            return _text(error)


def _text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def run_locally(jobs: Sequence[Job], workers: int) -> Iterator[Finished]:
    for number, future in parallel_map(attempt, [(pickle.dumps(job),) for job in jobs], workers):
        if (error := future.exception()) is None:
            yield number, future.result()
        else:
            yield number, "its process died" if isinstance(error, TerminatedWorkerError) else _text(error)


def run_on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Finished]:
    require("cluster")
    from distributed import Client, as_completed

    with Client(address, set_as_default=False) as client:
        futures = {client.submit(attempt, pickle.dumps(job), pure=False): number for number, job in enumerate(jobs)}
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # such as a worker that died
                outcome = _text(error)
            yield futures[future], outcome
