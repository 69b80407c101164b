"""The command loses no file, and shows only an entry's own figures."""

import csv
import io
import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

import fasp_envs as fasp

pytestmark = [pytest.mark.usefixtures("scratch_folder"), pytest.mark.slow]

BENCH = ("bench", "--quick", "--jobs", 1, "--out", "results", "--game", "KuhnPoker", "--name", "Mine", "--function")


def row_of_mine(command):
    command("leaderboard", "results", "--out", "board")
    return " ".join(line for line in Path("board/leaderboard.md").read_text("utf-8").splitlines() if "Mine" in line)


def test_another_function_replaces_the_row(command):
    Path("m.py").write_text(
        "def bad(game, seed, steps): return 'random'\ndef good(game, seed, steps): return 'equilibrium'\n"
    )
    command(*BENCH, "m.py:bad")
    command(*BENCH, "m.py:good")
    assert "0.458" not in (row := row_of_mine(command)) and row


def test_a_row_never_averages_two_submissions(command):
    Path("m.py").write_text("def train(game, seed, steps): return 'equilibrium'\n")
    command(*BENCH, "m.py:train")
    Path("m.py").write_text("def train(game, seed, steps):\n    assert seed < 2\n    return 'random'\n")
    command(*BENCH, "m.py:train")
    assert "0.183" not in row_of_mine(command)


def test_a_function_may_import_its_neighbour(command):
    Path("mine").mkdir()
    Path("mine/choice.py").write_text("NAME = 'random'\n")
    Path("mine/m.py").write_text("import choice\ndef train(game, seed, steps): return choice.NAME\n")
    assert command(*BENCH, "mine/m.py:train").returncode == 0


def test_a_job_that_kills_its_process_stops_no_other(command):
    Path("m.py").write_text(
        "import os\ndef train(game, seed, steps):\n    if seed == 1: os._exit(9)\n    return 'random'\n"
    )
    command(*BENCH, "m.py:train")
    assert any("mine" in str(path).lower() for path in Path("results").rglob("seed-4.json"))


def test_two_trainings_at_once_keep_both_files(command):
    words = ("train", "q-learning", "KuhnPoker", "--steps", 5_000_000, "--set")
    runs = [command(*words, f"exploration={share}", wait=False) for share in (0.1, 0.5)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(list(Path("runs").glob("*.npz"))) == 2


def test_out_does_not_destroy_a_file_of_another_kind(command):
    Path("notes.txt").write_text("my thesis")
    command("solve", "Climbing", "--out", "notes.txt")
    assert Path("notes.txt").read_bytes() == b"my thesis"


def test_the_marker_chooses_the_seat(command):
    fasp.save_policy("red.npz", "SyncSoccer", {"red_0": "random"})
    fasp.save_policy("both.npz", "SyncSoccer", {"red_0": "random", "blue_0": "optimal"})
    done = command("grade", "SyncSoccer", "red.npz", "both.npz", "--seat", "red_0", "--csv")
    rows = list(csv.reader(io.StringIO(done.stdout)))[1:]
    assert len(rows) == 2 and all(any(cell.startswith("0.858") for cell in row) for row in rows)


@pytest.mark.parametrize("edited", ["choice.py", "choice.txt"])
def test_an_edit_to_what_a_function_uses_replaces_the_row(command, edited):
    Path("choice.py").write_text("NAME = 'random'\n")
    Path("choice.txt").write_text("random")
    Path("m.py").write_text(
        "from pathlib import Path\ndef train(game, seed, steps):\n    import choice\n"
        "    return min(choice.NAME, Path('choice.txt').read_text())\n"
    )
    command(*BENCH, "m.py:train")
    assert "0 jobs done" in command(*BENCH, "m.py:train").stdout
    Path(edited).write_text(Path(edited).read_text().replace("random", "optimal"))
    command(*BENCH, "m.py:train")
    assert "| Mine | 0.000 |" in row_of_mine(command)


def test_backups_and_stray_files_change_nothing(command):
    Path("m.py").write_text("def train(game, seed, steps): return 'random'\n")
    command(*BENCH, "m.py:train")
    (mine,) = Path("results").glob("*/*/outside-*")
    shutil.copytree("results", "old")
    Path("m.py").write_text("def train(game, seed, steps): return 'optimal'\n")
    (mine / "seed-0.json.bak").write_text("keep")
    command(*BENCH, "m.py:train")
    before = row_of_mine(command)
    shutil.copytree("old", "results/zz-backup")
    shutil.copytree(Path("old", *mine.parts[1:]), f"{mine}-copy")
    shutil.copy(Path("old", *mine.parts[1:], "seed-1.json"), mine / "seed-1 copy.json")
    Path("results/notes.json").write_text("{not JSON")
    assert row_of_mine(command) == before and "| Mine | 0.000 |" in before and (mine / "seed-0.json.bak").exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_children(command, stop):
    Path("m.py").write_text("import time\ndef train(game, seed, steps):\n    open('began', 'w')\n    time.sleep(300)\n")
    with command(*BENCH, "m.py:train", wait=False) as process:
        while not Path("began").exists() and process.poll() is None:
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
    assert children and all(child.status() == "zombie" for child in psutil.wait_procs(children, 5)[1])


def test_out_follows_a_link_and_spares_what_is_not_its_own(run):
    fasp.save_policy("real.npz", "Climbing", "random")
    Path("link.npz").symlink_to("real.npz")
    run("solve", "Climbing", "--out", "link.npz")
    assert Path("link.npz").is_symlink() and fasp.load_policy("real.npz").about == {"method": "solve"}
    os.mkfifo("pipe")
    Path("littman.md").write_text("my notes")
    for words in (
        ("solve", "Climbing", "--out", "pipe"),
        ("train", "q-learning", "Climbing", "--out", "littman.md"),
        ("play", "Climbing", "--gif", "littman.md"),
        ("reproduce", "littman", "--out", "."),
    ):
        assert "is there already" in run(*words, code=1)
    assert Path("pipe").is_fifo() and Path("littman.md").read_text() == "my notes"


def test_a_file_without_the_seat_is_an_error(run):
    fasp.save_policy("blue.npz", "SyncSoccer", {"blue_0": "optimal"})
    first, second = run("grade", "SyncSoccer", "blue.npz", "random", "--seat", "red_0", "--json", code=1)
    assert "not for red_0" in first["error"]
    assert (second["value_of"], second["others"], second["gap_to"]) == ("red_0", "random", "equilibrium")
