"""`fasp reproduce`."""

from pathlib import Path

import pytest


@pytest.mark.slow
def test_littmans_pattern(run):
    table = run("reproduce", "littman", "--seeds", "1", "--json")["tables"][0]
    wins = {
        row[0]: dict(zip(table["columns"][1:], (float(cell.split()[0].replace("none", "nan")) for cell in row[1:])))
        for row in table["rows"]
    }
    assert all(wins["Random"][champion] > 97 for champion in ("MR", "MM", "QR", "QQ"))
    assert all(wins["Own challenger"][champion] > 20 for champion in ("MR", "MM"))
    assert all(
        wins[rival][champion] < 1 for champion in ("QR", "QQ") for rival in ("Own challenger", "Exact best response")
    )
    assert table["rows"][0][5] == "99.4 / 11,325"


@pytest.mark.parametrize("name", ["abap", "conventions", "roles"])
@pytest.mark.slow
def test_an_experiment_writes_its_page(run, name):
    page, *figures = run("reproduce", name, "--seeds", "1", "--json")["files"]
    assert "| --- |" in Path(page).read_text() and all(
        Path(figure).name in Path(page).read_text() for figure in figures
    )


@pytest.mark.slow
def test_the_mpe2_experiment_on_a_tiny_budget(run, monkeypatch):
    pytest.importorskip("mpe2.simple_spread_v4")
    for name, size in {"STEPS": 1, "REHEARSAL": 30, "PRACTICE": 30, "EPISODES": 2}.items():
        monkeypatch.setattr(f"fasp_agents.experiments.mpe.{name}", size)
    found = run("reproduce", "mpe", "--seeds", "2", "--json")
    assert len(found["tables"][0]["rows"]) == 4 and all("ABAP changes" in note for note in found["notes"])


@pytest.mark.slow
def test_the_wrapping_experiment_on_crossing(run, monkeypatch):
    monkeypatch.setattr("fasp_agents.experiments.wrapping.GAMES", ["Crossing"])
    _, strangers = run("reproduce", "wrapping", "--seeds", "2", "--json")["tables"]
    alone, *wrapped = (float(row[3].split()[0]) for row in strangers["rows"])
    assert min(wrapped) > 0.85 * 3.2 > alone
