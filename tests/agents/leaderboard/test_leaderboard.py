import csv
import importlib
import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from support import IDS, ROOT

import fasp_envs as fasp
from fasp_agents.leaderboard import entries, outside, page, report, results, runner, standings
from fasp_agents.leaderboard.protocol import SEEDS, TASKS, Protocol, task_of

pytestmark = pytest.mark.slow
QUICK = Protocol(quick=True)
COMMITTED = ROOT / "benchmarks" / "results"
HOSTILE = '=1+1|<img src=x onerror="document.title=1">$\\frac$ ../[a](b)'
PLAN = [
    *runner.built_in_plan([task_of("KuhnPoker")], ("Random", "Optimal", "PPO")),
    *runner.built_in_plan([task_of("Penalty")], ("Random", "Optimal", "Q-learning")),
]


def figures(folder):
    return [{name: value for name, value in record.items() if name != "seconds"} for record in results.read_all(folder)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    assert not runner.run_benchmark(folder, PLAN, QUICK, jobs=2).failed
    return folder


@pytest.fixture(scope="module")
def pages(folder, tmp_path_factory):
    shutil.copytree(folder, own := tmp_path_factory.mktemp("pages") / "results")
    (script := own / "mine.py").write_text(
        "def train(game, seed, steps, report):\n    report(steps // 2, 'random')\n"
        "    return {agent: [[0, 1, 0]] for agent in game.agents}\n"
    )
    fasp.save_policy(own / "mine.npz", "KuhnPoker", "random")
    plan = [
        (
            task_of("KuhnPoker"),
            outside.from_files(HOSTILE, task_of("KuhnPoker"), [own / "mine.npz"], trust=False),
            (0,),
        ),
        (task_of("Penalty"), outside.from_function(HOSTILE, f"{script}:train"), SEEDS),
    ]
    assert not runner.run_benchmark(own, plan, QUICK, jobs=1).failed
    report.write_report(standings.boards(results.read_all(own)), own)
    return own


def test_the_protocol_covers_every_id():
    assert sorted(task.id for task in TASKS) == sorted(IDS) and len(SEEDS) >= 5


def test_the_committed_results_are_whole_and_still_open():
    boards = standings.boards(results.read_all(COMMITTED))
    assert {board.game["id"]: sorted(row["entry"] for row in board.rows) for board in boards} == {
        task.id: sorted(task.entries) for task in TASKS
    }
    assert all(len(row.runs) == 5 and row.headline for board in boards for row in board.rows)
    assert report.markdown(boards) == (COMMITTED.parent / "leaderboard.md").read_text("utf-8")


def test_scores(folder):
    poker, penalty = standings.boards(results.read_all(folder))
    assert poker.rows[0]["entry"] == "Optimal" and poker.named("Random").headline.centre == pytest.approx(11 / 24)
    assert [penalty.named(name).headline.centre for name in ("Random", "Optimal")] == pytest.approx([0, 1])
    row = penalty.named("Q-learning")
    assert row.cross_play.diagonal().mean() == pytest.approx(row.headline.centre)
    assert {"version", "game", "seeds", "steps", "packages", "command"} <= row.runs[0].keys()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning:distributed")
def test_a_cluster_gives_the_same_results(folder, tmp_path):
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path / "dask",
    ) as cluster:
        assert not runner.run_benchmark(tmp_path / "results", PLAN, QUICK, cluster=cluster.scheduler_address).failed
        plan = [(task_of("KuhnPoker"), entries.Entry("mine", "outside", Unloadable()), (0,))]
        failed = runner.run_benchmark(tmp_path / "failed", plan, QUICK, cluster=cluster.scheduler_address).failed
    assert list(failed.values()) == ["ModuleNotFoundError: No module named 'lacking'"]
    assert figures(tmp_path / "results") == figures(folder)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_its_finished_jobs_and_resumes(tmp_path, stop):
    command = [
        sys.executable,
        "-m",
        "fasp_agents.cli",
        "bench",
        "--quick",
        "--game",
        "SyncSoccer",
        "--entry",
        "Minimax-Q",
        "--jobs",
        "1",
        "--out",
        tmp_path,
        "--json",
    ]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while not list(tmp_path.rglob("*.json")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read() and process.wait()
    finished = {path: path.read_bytes() for path in tmp_path.rglob("*.json")}
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert summary == {"kept": len(finished), "done": 5 - len(finished), "failed": {}}
    assert all(path.read_bytes() == content for path, content in finished.items())


def test_a_job_that_fails_or_dies_stops_no_other(tmp_path):
    (script := tmp_path / "mine.py").write_text(
        "import os\ndef train(game, seed, steps):\n    1 / (seed - 1)\n"
        "    return os._exit(1) if seed == 2 else 'random'\n"
    )
    summary = runner.run_benchmark(
        tmp_path,
        [(task_of("KuhnPoker"), outside.from_function("mine", f"{script}:train"), SEEDS)],
        QUICK,
        jobs=2,
    )
    assert summary.done == 3 and sorted(error[:16] for error in summary.failed.values()) == [
        "ZeroDivisionErro",
        "its process died",
    ]


def test_a_changed_entry_is_graded_again(tmp_path):
    task = task_of("KuhnPoker")
    for policy, expected in (("random", 11 / 24), ("optimal", 0)):
        fasp.save_policy(tmp_path / "mine.npz", task.game, policy)
        runner.run_benchmark(
            tmp_path,
            [(task, outside.from_files("mine", task, [tmp_path / "mine.npz"], False), (0,))],
            QUICK,
            jobs=1,
        )
        assert results.read_all(tmp_path)[0]["metrics"]["exploitability"] == pytest.approx(expected, abs=1e-12)
    with pytest.raises(ValueError, match="no built-in entry has"):
        outside.from_files("ppo", task, [tmp_path / "mine.npz"], False)


def test_a_round_robin(tmp_path):
    runner.run_benchmark(
        tmp_path,
        runner.built_in_plan([task_of("TeamSoccer")], ("Random", "Scripted", "Policy gradient")),
        QUICK,
        jobs=1,
    )
    (board,) = standings.boards(results.read_all(tmp_path))
    assert board.rows[-1]["entry"] == "Random" and sum(
        row.cells["Mean lead"].centre for row in board.rows
    ) == pytest.approx(0)


def test_other_options_or_protocols_are_never_ranked_together(folder):
    records = [record for record in results.read_all(folder) if record["track"] == "hidden-information"]
    changed = [record | {"game": record["game"] | {"options": {"discount": 0.5}}} for record in records]
    assert len(standings.boards([*records, *changed, *(record | {"protocol": "v1"} for record in records)])) == 3


def test_names_stay_text(pages):
    assert "<img src=x" not in (pages / "leaderboard.html").read_text("utf-8")
    with (pages / "leaderboard.csv").open(encoding="utf-8", newline="") as file:
        mine = [row for row in csv.DictReader(file) if row["kind"] == "outside"]
    assert {row["entry"] for row in mine} == {f"'{HOSTILE}"} and "not better than random" in mine[0]["notes"]
    assert "| =1+1\\|\\<img" in (pages / "leaderboard.md").read_text("utf-8")


def test_results_of_protocol_1_still_open_beside_newer_ones(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "tests" / "saved" / "results-1", tmp_path, dirs_exist_ok=True)
    boards = standings.boards(results.read_all(tmp_path))
    old = {board.game["id"]: board for board in boards if board.protocol == "v1"}
    assert old["fasp/KuhnPoker-v0"].named("Random").headline.centre == pytest.approx(11 / 24)
    assert old["fasp/Climbing-v0"].named("Q-learning").headline.centre == pytest.approx(0.598, abs=5e-4)
    assert old["fasp/TeamSoccer-v0"].rows[0]["entry"] == "Scripted" and len(boards) == len(old) + 2
    assert "protocol v1" in report.write_report(boards, tmp_path)[0].read_text("utf-8")


@pytest.mark.parametrize(
    ("game", "entry"),
    [
        ("SyncSoccer", "Empirical model"),
        ("KuhnPoker", "Q-learning"),
        ("StagHunt", "Q-learning"),
        ("Climbing", "Q-learning"),
        ("ShortCorridor", "Policy gradient"),
        ("TeamSoccer", "Greedy"),
    ],
)
def test_a_rows_command_gives_its_published_score_in_an_empty_folder(run, game, entry):
    (published,) = standings.boards(
        [record for record in results.read_all(COMMITTED) if record["game"]["id"] == f"fasp/{game}-v0"]
    )
    run(*shlex.split(published.named(entry)["command"])[1:], "--jobs", "1")
    (own,) = standings.boards(results.read_all(Path("runs/results")))
    assert own.named(entry).headline == pytest.approx(published.named(entry).headline, abs=5e-4)


def test_an_outside_entry_reports_a_curve_and_says_what_is_unchecked(pages):
    poker, penalty = standings.boards(results.read_all(pages))
    row = penalty.named(HOSTILE)
    assert np.ravel(row["curve"]) == pytest.approx([0.5, fasp.evaluate("Penalty", "random").values["player_0"], 1, 40])
    assert "its budget is unchecked" in row.notes and "one seed" in poker.named(HOSTILE).notes


def test_every_published_curve_ends_at_its_table():
    for board in standings.boards(results.read_all(COMMITTED)):
        for row in (row for row in board.rows if row["curve"]):
            end = np.mean([run["curve"][-1][1] for run in row.runs])
            assert end == pytest.approx(row.cells[page.CURVE_COLUMNS[row["curve_measures"]]].centre)


def test_rows_whose_bounds_overlap_share_their_ranks():
    boards = {board.game["id"]: board for board in standings.boards(results.read_all(COMMITTED))}
    assert [row.rank for row in boards["fasp/StaleSoccer-v0"].rows] == ["1 to 2", "1 to 2", "3", "4", "5"]
    assert [boards["fasp/SyncSoccer-v0"].named(name).rank for name in ("Optimal", "Random")] == ["1", "11"]


class Unloadable:
    def __call__(self, run):
        return "random"

    def __reduce__(self):
        return importlib.import_module, ("lacking",)


def test_a_job_that_a_worker_cannot_load_keeps_its_error(tmp_path):
    entry = entries.Entry("mine", "outside", Unloadable())
    summary = runner.run_benchmark(tmp_path, [(task_of("KuhnPoker"), entry, (0,))], QUICK, jobs=1)
    assert ["No module named 'lacking'" in error for error in summary.failed.values()] == [True]
