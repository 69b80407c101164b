"""A job that is too large is refused before it needs 4 GB."""

import pytest
from support import run_python

pytestmark = pytest.mark.slow
PREAMBLE = """
import gzip, resource
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import numpy as np
import fasp_envs as fasp

def endless(initial, transition, base=fasp.FASP, **rules):
    rules |= {"actions": (0, 1), "initial": initial, "measures": lambda self, state: 0}
    return type("Endless", (base,), rules | {"transition": lambda self, state, *move: transition(state, move[-1])})()

def noisy(self, state, agent):
    return fasp.uniform([0, 1])

def huge(path, piece):
    with gzip.open(path, "wb", 1) as file:
        for _ in range(400):
            file.write(piece * (1_000_000 // len(piece)))
    return path
"""
JOBS = {
    "history": "endless((), lambda state, action: (*state, action)).tables()",
    "text": "endless('', lambda state, action: state + str(action)).tables()",
    "nested": "endless((), lambda state, action: (state, action)).tables()",
    "counter": "endless(0, lambda state, action: state + 1).tables()",
    "doubling": "endless(1, lambda state, action: 2 * state + action).tables()",
    "agents": "endless(0, max, fasp.AMAFASP, agents=tuple(map(str, range(30))), observation=noisy).tables()",
    "arrays": "fasp.from_arrays(np.ones((30, 1)), [0], actions=[1] * 30, turns=[[1 / 30] * 30], "
    "observations=[[[0.5, 0.5]]] * 30)",
    "controller": "fasp.evaluate('SyncSoccer', {'blue_0': 'random', "
    "'red_0': fasp.controller(lambda m, o: [0.2] * 5, lambda m, o, a: m + 1, 0)})",
    "recall": "fasp.evaluate('SyncSoccer', {'blue_0': 'random', "
    "'red_0': fasp.controller(lambda m, o: [0.2] * 5, lambda m, o, a: (*m, o), ())})",
    "episodes": "fasp.evaluate('SyncSoccer', 'random', episodes=10**9)",
    "batch": "fasp.batch_env('Climbing', 4 * 10**7)",
    "vector": "fasp.vector_env('SyncSoccer', 4 * 10**7)",
    "numbers": "fasp.load(huge('a.pomdp.gz', b'0.5 '))",
    "lines": "fasp.load(huge('a.pomdp.gz', bytes([10])))",
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_past_a_limit(job, scratch_folder):
    program = f"{PREAMBLE}\ntry:\n    {JOBS[job]}\nexcept (fasp.TooLargeError, fasp.PolicyError):\n    print('refused')"
    assert run_python(program).strip() == "refused"
