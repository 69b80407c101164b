"""Whatever a user names as a policy on the command line."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fasp_agents.loading import load_object
from fasp_agents.submissions import spreadsheets
from fasp_agents.submissions.entries import Line, Sheet
from fasp_agents.submissions.names import Names
from fasp_envs import GameLike, PolicyError
from fasp_envs.toolkit.basics import DAMAGE_ERRORS, UNREADABLE, Array, FilePath, is_sb3_archive, signature_of
from fasp_envs.toolkit.games import GameSpec, PolicyForm, by_agent, spec_of

LARGEST_TABLE = 100_000_000  # bytes
LITTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

Lines = Mapping[str | None, Sequence[Line]]  # by agent, or under None if the file names none


def in_folders(names: Sequence[str]) -> Iterator[str]:
    """Each name; and in place of a folder, every file beneath it but those that systems and editors leave there."""
    for name in names:
        if not Path(name).is_dir() or name.endswith(".py"):
            yield name
            continue
        paths = [path for path in sorted(Path(name).rglob("*")) if not path.is_dir()]
        paths = [path for path in paths if not any(map(_is_litter, path.relative_to(name).parts))]
        if not paths:
            raise ValueError(f"there are no files in {name}")
        # `train` saves an archive beside each policy file.
        yield from (
            str(own)
            for own in paths
            if not (own.name.endswith(".sb3.zip") and own.with_name(own.name.split(".")[0] + ".npz") in paths)
        )


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.endswith("~") or name.lower() in LITTER


def read_policy(game: GameLike, source: FilePath, seats: Sequence[str] = (), *, trust: bool = False) -> Any:
    """Open a policy as somebody sent it.

    Args:
        game: a game, an id or a model file.
        source: a table as `.csv`, `.tsv`, `.txt`, `.json` or `.npy`; a policy file; a policy's name; an SB3 archive; or
            `file.py:function`, where the function is by default `policy`.
        seats: the agents whom a table or a function plays if it names none.
        trust: open code and SB3 archives, which can do anything.

    Returns:
        A policy, for the agents that it covers.

    Raises:
        PolicyError: it cannot be read, or could be read in two ways. The error names the line and the cause.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("mine.csv").write_text("Move;Observation\\n2;START")
        >>> read_policy("Climbing", "mine.csv", ["player_0"])
        {'player_0': array([[0., 0., 1.]])}
    """
    name, spec = str(source), spec_of(game)
    suffix = Path(name).suffix.lower()
    if suffix == ".py" or (".py:" in name and not Path(name).exists()):
        if not trust:
            raise PolicyError(f"{name} is code, which can do anything; run it with --trust")
        return _from_code(load_object(name + ":policy" * (suffix == ".py")), spec, seats)
    if suffix in WORKBOOKS:
        raise PolicyError(f"{name} is a workbook; save its sheet as CSV")
    if suffix in READERS:
        return _from_table(Path(name), spec, seats)
    if trust and is_sb3_archive(name):
        from fasp_agents.sb3 import load_archive

        return load_archive(name)
    return name


def _from_table(path: Path, spec: GameSpec, seats: Sequence[str]) -> dict[str, Array]:
    if not path.is_file():
        raise PolicyError(f"there is no file {path}")
    if path.stat().st_size > LARGEST_TABLE:
        raise PolicyError(f"{path} has over {LARGEST_TABLE:,} bytes, which is too much for a table")
    if not spec.has_finite_observations:
        raise PolicyError(f"the observations of {spec.name} cannot be listed, so no table can play it")
    try:
        if zipfile.is_zipfile(path):
            raise PolicyError("this is a workbook or an archive under another name; save its sheet as CSV")
        lines = READERS[path.suffix.lower()](path, spec)
        each = dict.fromkeys(_players(spec, seats), lines[None]) if None in lines else lines
        return {agent: Sheet(spec, agent).filled(own) for agent, own in each.items() if agent}
    except DAMAGE_ERRORS as error:
        raise PolicyError(f"{path}: {error}") from error


def _players(spec: GameSpec, seats: Sequence[str]) -> Sequence[str]:
    """One agent's table is seldom right for another, so its seat is never guessed."""
    if not seats and len(spec.agents) > 1:
        raise PolicyError(f"it names no agent; say whom it plays, as with --seat {spec.agents[0]}")
    return seats or spec.agents


def _json_lines(path: Path, spec: GameSpec) -> Lines:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise PolicyError(f"the key {next(key for key, own in pairs if found[key] is not own)!r} is repeated")
        return found

    try:
        return _nested_lines(json.loads(path.read_bytes(), object_pairs_hook=without_repeats), spec)
    except json.JSONDecodeError as error:
        raise PolicyError(f"this is not JSON: {error}") from error


def _array_lines(path: Path, spec: GameSpec) -> Lines:
    try:
        array = np.load(path, mmap_mode="r")
    except UNREADABLE as error:
        raise PolicyError("this is not a whole .npy array of numbers or names; save one with np.save") from error
    if (
        array.dtype.kind not in "biufU"
        or array.size > 2 * sum(np.multiply(spec.observation_counts, spec.action_counts)) + 10_000
    ):
        raise PolicyError(f"an array of {array.dtype} with shape {array.shape} is not a table for {spec.name}")
    is_column = array.ndim == 2 and array.shape[1] == 1 not in spec.action_counts
    return _nested_lines((array[:, 0] if is_column else array).tolist(), spec)


def _nested_lines(data: Any, spec: GameSpec) -> Lines:
    """A table is a list by position or a mapping by label. There may be one for each agent, in a mapping or a list."""
    agents = Names(spec.agents)
    if isinstance(data, dict) and data and None not in (seats := list(map(agents.find, data))):
        return {spec.agents[seat]: _lines(own, f"{key}, ") for seat, (key, own) in zip(seats, data.items())}  # type: ignore[index]
    if isinstance(data, list) and len(data) == len(spec.agents) and all(isinstance(own, list) and own for own in data):
        is_table = len(data) in spec.observation_counts and len(data[0]) in spec.action_counts
        if isinstance(data[0][0], list) or (not is_table and tuple(map(len, data)) == spec.observation_counts):
            return {agent: _lines(own, f"{agent}, ") for agent, own in zip(spec.agents, data)}
    is_one_row = isinstance(data, list) and set(spec.observation_counts) == {1} and len(data) > 1
    return {None: _lines([data] if is_one_row else data, "")}


def _lines(table: Any, whose: str) -> list[Line]:
    if isinstance(table, dict):
        return [Line(f"{whose}key {key[:80]!r}", own, key) for key, own in table.items()]
    if not isinstance(table, list):
        raise PolicyError(
            f"{whose}a table is a list of rows, or a mapping from labels to rows, not {str(table)[:40]!r}"
        )
    return [Line(f"{whose}row {place}", own) for place, own in enumerate(table)]


READERS: dict[str, Callable[[Path, GameSpec], Lines]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), spreadsheets.read_lines),
    ".json": _json_lines,
    ".npy": _array_lines,
}


def _from_code(found: Any, spec: GameSpec, seats: Sequence[str]) -> Any:
    """A function of an observation's label, and perhaps of the agent, becomes tables. A policy stays as it is."""
    if isinstance(found, PolicyForm) or hasattr(found, "predict") or hasattr(found, "parameters") or by_agent(found):
        return found
    if not callable(found):
        return dict.fromkeys(_players(spec, seats), found)
    takes_agent = "agent" in signature_of(found).parameters
    tables: dict[str, Array] = {}
    for agent in seats or spec.agents if takes_agent else _players(spec, seats):
        sheet, labels = Sheet(spec, agent), spec.labels(agent)
        asked = [labels[place] for place in sheet.needed.tolist()]
        first, second = (
            sheet.rows([_answer(found, label, {"agent": agent} if takes_agent else {}) for label in order])
            for order in (asked * 8 if len(asked) < 8 else asked, asked[::-1])
        )
        if not np.allclose(first.reshape(-1, *second.shape), second[::-1], 0, 1e-6):
            raise PolicyError("this function does not repeat itself; return probabilities, and draw nothing yourself")
        tables[agent] = sheet.blank()
        tables[agent][sheet.needed] = second[::-1]
    return tables


def _answer(function: Callable[..., Any], label: Any, options: Mapping[str, str]) -> Line:
    where = f"for the observation {label!r}"
    try:
        choice = function(label, **options)
    except Exception as error:
        raise PolicyError(f"{where}, the function raised {type(error).__name__}: {error}") from error
    return Line(where, dict(choice) if isinstance(choice, Mapping) else np.asarray(choice).tolist())
