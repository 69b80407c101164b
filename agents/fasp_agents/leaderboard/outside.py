"""Users' own entries: saved policies, or a training function."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import fasp_envs as fasp
from fasp_agents.grading import covered_agents
from fasp_agents.leaderboard.entries import Assignment, Entry, outside_entry
from fasp_agents.leaderboard.protocol import Task
from fasp_agents.loading import load_object, source_of
from fasp_agents.submissions.files import READERS, read_policy
from fasp_envs.toolkit.basics import check_integer, is_sb3_archive, signature_of


def from_files(name: str, task: Task, files: Sequence[Path], trust: bool) -> Entry:
    """Each file stands for one seed. They are read here, so workers need no access to them."""
    contents = []
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            policy = read_policy(task.game, file, trust=trust)
            if len(covered := covered_agents(task.game, policy)) < len(task.game.agents):
                raise ValueError(f"an entry must play every seat of {task.id}, but {file} is for {', '.join(covered)}")
            fasp.save_policy(copy := Path(folder) / "policy.npz", task.game, policy)
            contents.append(copy.read_bytes())
    arguments = (*(part for file in files for part in ("--policy", file.name)), *("--trust",) * trust)
    return outside_entry(name, partial(_stored, contents), b"".join(file.read_bytes() for file in files), arguments, 0)


def from_function(name: str, location: str) -> Entry:
    """`file.py:function` or `module:function`, called as `function(game, seed, steps)` to return policies.

    If it has a parameter `report`, it gets a function to call with its steps so far and its policies, for a curve.
    """
    if not callable(load_object(location)):
        raise ValueError(f"{location} is not a function")
    source = source_of(location)
    return outside_entry(name, partial(_call, location, source), source, ("--function", location), 1)


def _stored(contents: Sequence[bytes], run: Assignment) -> Any:
    return policy_from_bytes(contents[run.seed])


def _call(location: str, source: bytes, run: Assignment) -> Any:
    if source_of(location) != source:
        raise ValueError(f"{location}, or a file that it uses, is not the one that was sent; send it again")
    function = load_object(location)
    options = {"report": partial(_report, run)} if "report" in signature_of(function).parameters else {}
    return function(run.game, run.seed, run.steps, **options)


def _report(run: Assignment, steps: int, policies: Any) -> None:
    """The result itself is the curve's last point."""
    if 0 < check_integer("the steps that are reported", steps, 0, run.steps) < run.steps:
        run.checkpoint(steps / run.steps, policies)


def policy_from_bytes(content: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "policy.npz").write_bytes(content)
        return fasp.load_policy(path)


def game_of(file: Path) -> str:
    if file.suffix.lower() in READERS:
        raise ValueError(f"{file} is a table, which names no game; pass --game")
    if is_sb3_archive(file):
        raise ValueError(f"{file} is an SB3 archive, which can run code and names no game; pass --game and --trust")
    return str(fasp.load_policy(file).header["game"]["id"])
