"""The kernel cache, threads, alias tables, and what is assumed of numba."""

import itertools

import numba
import numpy as np
import pytest
from support import (
    assert_counts_fit,
    run_python,
)

import fasp_envs as fasp
from fasp_envs.jit.alias import sample_rows
from fasp_envs.jit.decorators import kernel, specialise
from fasp_envs.jit.queues import keep_flagged

THREADED = """
import hashlib, multiprocessing, os, numpy as np, fasp_envs as fasp
def run(name):
    env, total = fasp.batch_env(name, 40_000), hashlib.sha256()
    env.reset(0)
    for actions in np.random.default_rng(0).integers(2, size=(12, 40_000, len(env.agents))):
        total.update(env.step(actions)[0].data)
    return total.hexdigest()
if __name__ == "__main__":
    names = ["SyncSoccer", "TeamSoccer", "KuhnPoker"]
    here = list(map(run, names))
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(run, names) == here
    print(here)
"""


@pytest.mark.slow
def test_threads_change_nothing_and_survive_fork_and_spawn(tmp_path, monkeypatch):
    (tmp_path / "threaded.py").write_text(THREADED)
    outputs = set()
    for threads in ("1", "2"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        outputs.add(run_python("import runpy; runpy.run_path('threaded.py', run_name='__main__')", cwd=tmp_path))
    assert len(outputs) == 1


def test_transition_frequencies_fit_an_uneven_law():
    law = np.random.default_rng(0).dirichlet(np.full(40, 0.7))
    env = fasp.batch_env(fasp.from_arrays(np.tile(law, (40, 1, 1)), np.zeros(40)), 400_000, observations="index")
    env.reset(0)
    assert_counts_fit(np.bincount(env.step(np.zeros((400_000, 1), int))[0][:, 0], minlength=40), law)


@pytest.mark.slow
def test_a_second_process_compiles_nothing():
    code = """
from numba.core import event
import fasp_envs as fasp
from fasp_envs.jit.alias import sample_rows
from fasp_envs.jit.decorators import kernel, specialise
with event.install_recorder("numba:compile") as recorder:
    for name in {}:
        env = fasp.gym_env(name); env.reset(); env.step(0)
        fasp.parallel_env(name).reset()
print(len(recorder.buffer))"""
    names = ["SyncSoccer", "StaleSoccer", "TeamSoccer", "NavigationRoom", "Consensus", "ShortCorridor", "KuhnPoker"]
    run_python(code.format(names))
    assert run_python(code.format(names[::-1])) == "0\n"


def test_kernels_that_differ_only_in_their_closures_are_cached_apart():
    def adder(number, pair, array):
        @kernel
        def add():
            return number + pair[0] + array[0]

        return add

    for first, second, third in itertools.product((0.5, 1.5), repeat=3):
        assert adder(first, (second, 0.0), np.full(1, third))() == first + second + third


def test_kernels_do_without_reference_counts():
    """That rests on numba's private `_nrt` option. If numba ignored it, this kernel could allocate."""

    @kernel
    def allocates(count):
        return np.zeros(count).sum()

    assert numba.njit(allocates.py_func)(3) == 0
    with pytest.raises(numba.TypingError):
        allocates(3)


@kernel
def first_of(numbers):
    return numbers[0]


def test_a_specialised_kernel_is_its_bare_entry_point():
    entry = specialise(first_of, np.zeros(1))
    assert entry(np.array([2.5])) == 2.5 and entry is not first_of


def test_a_uniform_serves_for_a_second_independent_draw():
    first, second = np.array([0.1, 0, 0.6, 0.3]), np.array([0.25, 0.75])
    uniforms, drawn = np.random.default_rng(0).random(100_000), np.empty((2, 100_000), np.int64)
    for row, out in zip((first, second), drawn):
        sample_rows(np.tile(row, (100_000, 1)), uniforms, out)
    assert_counts_fit(np.bincount(2 * drawn[0] + drawn[1]), np.outer(first, second).ravel())


def test_a_queue_keeps_its_flagged_members_at_any_length():
    @kernel
    def keep(queue, flags):
        return keep_flagged(queue, flags, queue)

    generator = np.random.default_rng(0)
    for length in range(257):
        queue, flags = generator.permutation(length).astype(np.uint32), generator.integers(2, size=256, dtype=np.uint8)
        wanted = queue[flags[:length] == 1]
        assert np.array_equal(queue[: keep(queue, flags)], wanted)
