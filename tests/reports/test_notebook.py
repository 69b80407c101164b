import sys

import numpy as np
import pytest
from PIL import Image

import fasp_envs as fasp

SHOWN = {
    "fasp.game('SyncSoccer')": "<img",
    "fasp.exploitability('KuhnPoker', 'random')": "0.458333",
    "fasp.solve('KuhnPoker')": "-0.0555556",
    "fasp.replay('KuhnPoker', 'optimal')": "data:image/gif",
    "fasp.explain('KuhnPoker', 'random')": "Should play",
    "fasp.cross_play('Climbing', {'any': 'random', 'best': 'optimal'})": "<img",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_real_kernel_shows_games_results_and_episodes(tmp_path, monkeypatch):
    import nbclient
    from nbformat import v4

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = [f"import sys, fasp_envs as fasp\nassert sys.prefix == {sys.prefix!r}", *SHOWN, "fasp.draw_grid(['A.'])"]
    notebook = v4.new_notebook(cells=list(map(v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    *shown, grid = (cell.outputs[-1]["data"] for cell in notebook.cells[1:])
    assert [part in own["text/html"] for own, part in zip(shown, SHOWN.values())] == [True] * len(SHOWN)
    assert "image/png" in grid


def test_a_replay_is_the_games_own_episode(tmp_path):
    replay = fasp.replay(game := fasp.game("SyncSoccer"), {"red_0": "scripted", "blue_0": "random"}, steps=30, seed=3)
    goals = [int((replay.rewards[:, seat] > 0).sum()) for seat in range(2)]
    assert len(replay.states) == 31 and goals[0] > goals[1]
    assert str(goals[0]) in replay.outcome() and "red" in replay.outcome().lower()
    replay.save(tmp_path / "match.gif", width=300)
    with Image.open(tmp_path / "match.gif") as gif:
        assert gif.n_frames == 31 and max(gif.size) <= 300  # no two frames are alike, since each shows its step
    assert fasp.replay(game, "random", steps=9).states == fasp.replay(game, "random", steps=9).states
    with pytest.raises(ValueError, match=r"must end in \.gif"):
        replay.save(tmp_path / "policy.npz")


def test_a_tiny_picture_is_scaled_up():
    tiny = type("Tiny", (type(fasp.game("Boutilier")),), {"picture": lambda *_: np.zeros((2, 3, 3), np.uint8)})()
    assert min(fasp.replay(tiny, "random", steps=1).frames()[0].size) >= 100


def test_a_grid_has_its_marks_where_they_are_written():
    picture = fasp.draw_grid(["A.#", [None, 7, "G"]], {"G": "#00ff00", "#": "#000000", 7: "#0000ff"})
    corners = [
        [picture.getpixel((int((col + 0.6) * 64), int((row + 0.32) * 64)))[:3] for col in range(3)] for row in (0, 1)
    ]
    assert corners[0][1:] == [(255, 255, 255), (0, 0, 0)] and corners[1] == [(255, 255, 255), (0, 0, 255), (0, 255, 0)]
    for rows in ([], ["." * 301]):
        with pytest.raises(ValueError, match="the number of"):
            fasp.draw_grid(rows)
