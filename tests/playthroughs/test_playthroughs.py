"""Each id plays exactly as it did when it was released."""

import pytest
from record import FOLDER, path_of, playthrough
from support import IDS

import fasp_envs as fasp

ADVICE = (
    "{name} no longer plays as it was released. If you meant to change it, raise its id's version in "
    "fasp_envs/catalogue.py and run `make playthroughs`. Never edit a stored playthrough."
)


@pytest.mark.parametrize("name", IDS)
def test_an_id_plays_as_it_was_released(name):
    assert path_of(name).exists(), f"{name} has no playthrough yet; run `make playthroughs`"
    assert playthrough(name) == path_of(name).read_text("utf-8"), ADVICE.format(name=name)


def test_every_playthrough_has_its_id():
    assert sorted(FOLDER.glob("*.txt")) == sorted(map(path_of, IDS)), "delete the playthrough of an id that is gone"


def test_a_small_change_to_the_rules_is_noticed(monkeypatch):
    monkeypatch.setattr(type(fasp.game("Crossing")), "r", 0.501)
    make = fasp.game
    monkeypatch.setattr(fasp, "game", lambda name: make(name).replace())
    assert playthrough("fasp/Crossing-v0") != path_of("fasp/Crossing-v0").read_text("utf-8")
