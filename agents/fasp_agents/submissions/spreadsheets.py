"""The lines of a CSV file, as a spreadsheet or a script may have saved it, and the template for one."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from fasp_agents.reports import Table
from fasp_agents.submissions.entries import Line, Sheet, number
from fasp_agents.submissions.names import Names
from fasp_envs import PolicyError
from fasp_envs.toolkit.games import GameSpec

HEADINGS = {
    "agent": ("agent", "player", "seat"),
    "label": ("observation", "label", "state", "obs", "situation", "informationset", "infoset"),
    "index": ("index", "row", "#", "number", "no"),
    "action": ("action", "move", "choice"),
}
DELIMITERS = "\t;,| "  # in order, since commas are also decimal marks and part of labels
LOOKED_AT, SPARE_ROWS = 200, 10_000

Row = tuple[str, list[str]]  # where it is, and its cells


def template(spec: GameSpec, agents: Sequence[str]) -> str:
    """A row for each observation on which an agent acts, filled in with random play."""
    sheets = [Sheet(spec, agent) for agent in agents]
    actions = list(dict.fromkeys(text for sheet in sheets for text in sheet.actions.texts))
    rows = [
        [
            sheet.agent,
            sheet.observations.texts[place],
            *map(dict(zip(sheet.actions.texts, own.round(4).tolist())).get, actions),
        ]
        for sheet in sheets
        for place, own in zip(sheet.needed.tolist(), sheet.blank()[sheet.needed])
    ]
    return Table("", ["agent", "observation", *actions], rows).csv()


def read_lines(path: Path, spec: GameSpec) -> dict[str | None, list[Line]]:
    """By agent, or under None if the file names none."""
    rows = _rows(path, sum(spec.observation_counts) + SPARE_ROWS)
    actions = Names(list(dict.fromkeys(label for own in spec.action_labels for label in own)))
    for place, (_, cells) in enumerate(rows[:LOOKED_AT]):
        if _is_heading(cells, actions, len(rows) - place - 1, spec):
            return _under(rows[place], rows[place + 1 :], actions, spec)
    body = list(_without_title(rows, actions))
    if not body:
        raise PolicyError("it holds no table; write one with `fasp template`")
    return {None: [_unheaded(*row, spec) for row in body]}


def _rows(path: Path, most: int) -> list[Row]:
    """Those that are not empty, without the empty columns at either side."""
    # A stray byte in a title or a note does no harm, and one in a label is reported with that label.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = list(islice((line for line in file if line.strip()), LOOKED_AT))
        if any("\0" in line for line in head):
            raise PolicyError("this is not UTF-8 text; save it as CSV UTF-8")
        file.seek(0)
        reader = csv.reader(file, delimiter=_delimiter(head), skipinitialspace=True)
        try:
            found = ((f"line {reader.line_num}", [cell.strip() for cell in cells]) for cells in reader)
            rows = list(islice((row for row in found if any(row[1]) and not re.match(r"sep=|# ", row[1][0])), most + 1))
        except csv.Error as error:
            raise PolicyError(f"line {reader.line_num}: {error}") from error
    if len(rows) > most:
        raise PolicyError(f"it has over {most:,} rows, far more than the game has observations")
    used = [column for _, cells in rows for column, cell in enumerate(cells) if cell] or [0]
    first, last = min(used), max(used) + 1
    return [(where, (cells + [""] * last)[first:last]) for where, cells in rows]


def _delimiter(lines: Sequence[str]) -> str:
    """The first that lies outside quotes and brackets in most lines. Two blanks or more count as one."""
    bare = [re.sub(r'"[^"]*"|\(.*\)', "", line).strip("\r\n") for line in lines]
    return next((own for own in DELIMITERS if 2 * sum(own in line for line in bare) > len(bare)), "\t")


def _kind(heading: str) -> str | None:
    plain = re.sub(r"[\s_]", "", heading.casefold())
    return next((kind for kind, names in HEADINGS.items() if plain in names), None)


def _is_heading(cells: Sequence[str], actions: Names, rows_below: int, spec: GameSpec) -> bool:
    filled = [cell for cell in cells if cell]
    words = [cell for cell in filled if number(cell) is None]
    if any(map(_kind, filled)) and (len(filled) > 1 or _kind(filled[0]) == "action"):
        return not any(_kind(word) == "label" for word in words) or len(words) > 1 or len(filled) > 2
    if len(filled) > 1 and len(words) == len(filled):
        return len({actions.find(word) for word in words} - {None}) > 1
    # A row of numbers is a heading only if it names every action, and a whole table follows.
    is_numbered = filled in (actions.texts, list(map(str, range(len(actions.texts)))))
    return is_numbered and (rows_below in spec.observation_counts or len(filled) > 2)


def _columns(heading: Row, rows: Sequence[Row], actions: Names) -> tuple[dict[str, int], list[int]]:
    """Those of each kind in `HEADINGS`, and those of probabilities. Any other holds notes."""
    (where, titles), chances = heading, []
    kinds: dict[str, int] = {}
    for column, title in enumerate(titles):
        is_action = title.removeprefix("'") in actions.texts
        if (kind := None if is_action else _kind(title)) or (not title and not column):
            if kinds.setdefault(kind or "unnamed", column) != column:
                raise PolicyError(f"{where} has two columns for the {kind}")
        elif is_action or any(number(cells[column]) is not None for _, cells in rows):
            chances.append(column)
    if len({titles[column] for column in chances}) < len(chances):
        raise PolicyError(f"{where} has two columns with the same heading")
    if "action" in kinds and chances:
        both = f"{titles[kinds['action']]!r} and {titles[chances[0]]!r}"
        raise PolicyError(f"{where}: give one action or a probability for each, but not both {both}")
    return kinds, chances


def _under(heading: Row, rows: Sequence[Row], actions: Names, spec: GameSpec) -> dict[str | None, list[Line]]:
    titles = heading[1]
    rows = [row for row in rows if row[1] != titles or not any(map(_kind, titles))]  # a heading may be repeated
    (kinds, chances), found, agents = _columns(heading, rows, actions), defaultdict(list), Names(spec.agents)
    for where, cells in rows:
        own, agent = {kind: cells[column] for kind, column in kinds.items()}, None
        choice = own.get("action", {titles[column]: cells[column] for column in chances if cells[column]})
        if not choice and sum(map(bool, cells)) == 1 and len(kinds) + len(chances) > 2:
            continue  # a note between the rows, or beneath them
        if "agent" in own:
            if (seat := agents.places([own["agent"]])[0]) is None:
                raise PolicyError(f"{where}: {own['agent'][:80]!r} is not an agent; they are {', '.join(spec.agents)}")
            agent = spec.agents[seat]
        # pandas saves its index under an empty heading.
        is_numbered = "index" in own or number(own.get("unnamed")) is not None
        label = own.get("label", None if is_numbered else own.get("unnamed"))
        found[agent].append(Line(where, choice, label, own.get("index", own.get("unnamed"))))
    if not found:
        raise PolicyError("it has a heading, but no rows")
    return dict(found)


def _without_title(rows: Sequence[Row], actions: Names) -> Iterator[Row]:
    has_begun = False
    for where, cells in rows:
        last = [cell for cell in cells if cell][-1]
        has_begun = has_begun or number(last) is not None or actions.find(last) is not None
        yield from [(where, cells)] * has_begun


def _unheaded(where: str, cells: list[str], spec: GameSpec) -> Line:
    """Perhaps a label, and then one action or a probability for each."""
    while not cells[-1]:
        cells = cells[:-1]
    is_row = len(cells) in spec.action_counts and all(number(cell) is not None for cell in cells)
    if is_row or len(cells) == 1:
        return Line(where, cells if is_row and len(cells) > 1 else cells[0])
    if number(cells[0]) is not None and len(cells) - 1 not in (1, *spec.action_counts):
        return Line(where, cells)
    return Line(where, cells[1:] if len(cells) > 2 else cells[1], cells[0])
