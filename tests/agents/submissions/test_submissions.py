import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import fasp_envs as fasp
from fasp_agents import read_policy

pytestmark = pytest.mark.usefixtures("scratch_folder")
KUHN, SEAT = fasp.game("KuhnPoker"), "player_0"
BETS = {("J", ""): 0.25, ("J", "pb"): 0, ("K", ""): 0.75, ("K", "pb"): 1, ("Q", ""): 0.1, ("Q", "pb"): 0.55}
ROWS = [[str(label), round(1 - bet, 2), bet] for label, bet in BETS.items()]
HEADING = ["observation", "pass", "bet"]


def sheet(rows, delimiter=",", **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def each(change):
    return [[label, *map(change, chances)] for label, *chances in ROWS]


def bets(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_policy(KUHN, name, [SEAT])[SEAT]
    return [table[KUHN.labels(SEAT).index(label), 1] for label in BETS]


SAVED = {
    "clean": sheet([HEADING, *ROWS]),
    "a byte-order mark": "\ufeff" + sheet([HEADING, *ROWS]),
    "semicolons and decimal commas": sheet([HEADING, *each(lambda own: str(own).replace(".", ","))], ";"),
    "quoted decimal commas": sheet([HEADING, *each(lambda own: str(own).replace(".", ","))]),
    "tabs": sheet([HEADING, *ROWS], "\t"),
    "a title and empty rows": sheet(
        [["Homework 3", "", ""], ["", "", ""], HEADING, *ROWS[:2], [], *ROWS[2:], [""] * 3]
    ),
    "a title in Windows-1252": sheet([["Übung"], HEADING, *ROWS]).encode("cp1252"),
    "another order": sheet([row[::-1] for row in [HEADING, *ROWS[::-1]]]),
    "capitals": sheet([HEADING, *ROWS]).upper(),
    "an empty first column, and notes": sheet([["", *HEADING, "Notes"], *(["", *row, "sure"] for row in ROWS)]),
    "percentages": sheet([HEADING, *each(lambda own: f"{own:.0%}")]),
    "percentages without a sign": sheet([HEADING, *each(lambda own: round(100 * own))]),
    "empty cells for 0": sheet([HEADING, *each(lambda own: own or "")]),
    "pandas' index": sheet([["", *HEADING], *([place, *row] for place, row in enumerate(ROWS))]),
    "no heading": sheet(ROWS),
    "no labels": sheet([row[1:] for row in [HEADING, *ROWS]]),
    "only numbers": sheet([row[1:] for row in ROWS]),
    "np.savetxt": sheet([[f"{own:.18e}" for own in row[1:]] for row in ROWS], " "),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it(content):
    assert bets("mine.csv", content) == pytest.approx(list(BETS.values()))


@pytest.mark.parametrize(
    "table",
    [
        {label: row for label, *row in ROWS},
        {SEAT: {label: {"Bet": bet, "pass": stay} for label, stay, bet in ROWS[::-1]}},
        [row[1:] for row in ROWS],
    ],
)
def test_json(table):
    assert bets("mine.json", json.dumps(table)) == pytest.approx(list(BETS.values()))


def test_one_action_for_each_observation():
    chosen = [int(bet > 0.5) for bet in BETS.values()]
    np.save(content := io.BytesIO(), chosen)
    named = [[str(label), HEADING[1 + own]] for label, own in zip(BETS, chosen)]
    assert bets("a.npy", content.getvalue()) == bets("a.json", json.dumps(dict(named))) == chosen
    assert bets("a.csv", sheet([["Observation", "Action"], *named])) == bets("b.csv", sheet(named)) == chosen


REFUSED = {
    "no row for player_0's observation ('Q', 'pb')": sheet([HEADING, *ROWS[:-1]]),
    "line 8 repeats the observation of line 2": sheet([HEADING, *ROWS, ROWS[0]]),
    "line 2: 'ace' is not an observation": sheet([HEADING, ["ace", 1, 0], *ROWS]),
    "'raise' is not an action": sheet([[*HEADING[:2], "raise"], *ROWS]),
    "line 7: its probabilities sum to 1.5": sheet([HEADING, *ROWS[:-1], [ROWS[-1][0], 1, 0.5]]),
    "line 7: its probabilities sum to 0": sheet([HEADING, *ROWS[:-1], [ROWS[-1][0], 0, 0]]),
    "line 7: '-1' is not a probability": sheet([HEADING, *ROWS[:-1], [ROWS[-1][0], 2, -1]]),
    "line 7: '#REF!' is not a probability": sheet([HEADING, *ROWS[:-1], [ROWS[-1][0], 1, "#REF!"]]),
    "5 rows without labels": sheet([row[1:] for row in ROWS[:-1]]),
    "same heading": sheet([[*HEADING, "bet"], *([*row, 0] for row in ROWS)]),
    "save it as CSV UTF-8": sheet([HEADING, *ROWS]).encode("utf-16"),
    "holds no table": "",
    "far more than": "1,0\n" * 20_000,
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=REFUSED)
def test_a_wrong_table_names_its_cause(message, content):
    with pytest.raises(fasp.PolicyError) as error:
        bets("mine.csv", content)
    assert message in str(error.value) and "mine.csv" in str(error.value)


def test_rounded_rows_are_scaled_and_seats_are_not_guessed():
    Path("thirds.csv").write_text("0.33,0.33,0.33")
    assert read_policy("Climbing", "thirds.csv", [SEAT])[SEAT] == pytest.approx(np.full((1, 3), 1 / 3))
    with pytest.raises(fasp.PolicyError, match="--seat player_0"):
        read_policy("Climbing", "thirds.csv")


def test_an_array_of_objects_is_not_unpickled():
    np.save("mine.npy", np.array([{}] * 6))
    with pytest.raises(fasp.PolicyError, match="not a whole"):
        read_policy(KUHN, "mine.npy", [SEAT])


@pytest.mark.parametrize(
    "game", ["KuhnPoker", "LeducPoker", "SyncSoccer", "RoundSoccer", "Climbing", "Crossing", "Tiger", "Goofspiel"]
)
def test_a_filled_template_gets_the_grade_of_its_tables(run, game):
    run("template", game)
    heading, *rows = csv.reader(Path("policy.csv").read_text("utf-8-sig").splitlines())
    rng, played = np.random.default_rng(0), {}
    for row in rows:
        weights = rng.random(len(row) - 2) * [bool(float(cell or 0)) for cell in row[2:]]
        row[2:] = played[row[0], row[1].removeprefix("'")] = (weights / weights.sum()).tolist()
    Path("policy.csv").write_text(sheet([heading, *rows[::-1]]))
    assert "nobody has filled in" in run("template", game, code=1)
    own = fasp.game(game)
    tables = {
        agent: [
            played.get((agent, str(label)), mask / mask.sum())
            for label, mask in zip(own.labels(agent), own.masks(agent))
        ]
        for agent in own.agents
    }
    (found,) = run("grade", game, "policy.csv", "--json")
    assert found["value"] == pytest.approx(fasp.evaluate(own, tables).values[own.agents[0]], abs=1e-9)


CODE = "def policy(seen, agent):\n    print('thinking')\n    return 'bet' if seen[0] == 'K' else 'pass'\n"


@pytest.fixture
def homework():
    files = {
        "kings.py": CODE,
        "dice.py": "import random\npolicy = lambda seen, agent: random.randrange(2)\n",
        "quits.py": "raise SystemExit",
        "late/=bets.json": json.dumps({agent: ["bet"] * 6 for agent in KUHN.agents}),
        "essay.xlsx": "",
        ".DS_Store": "",
    }
    Path("class/late").mkdir(parents=True)
    for name, text in files.items():
        Path("class", name).write_text(text)


def test_a_folder_is_graded_whatever_is_in_it(run, homework):
    rows = {Path(row["policy"]).stem: row for row in run("grade", "KuhnPoker", "class", "--trust", "--json", code=1)}
    assert [rows.pop(name)["exploitability"] for name in ("=bets", "kings")] == pytest.approx([1 / 3, 1 / 4])
    causes = {"dice": "does not repeat itself", "essay": "save its sheet as CSV", "quits": "ends the program"}
    assert {name: causes[name] in row["error"] for name, row in rows.items()} == dict.fromkeys(causes, True)
    untrusted = run("grade", "KuhnPoker", "class/kings.py:policy", code=1)
    assert "--trust" in untrusted and "thinking" not in untrusted


def test_a_class_plays_a_round_robin(run, homework):
    rows = run("tournament", "KuhnPoker", "class", "random", "--trust", "--json", code=1)["rows"]
    ranked = {row["entry"]: row["Round robin"] for row in rows if row["rank"]}
    kings, always = (lambda seen: (0, 1) if seen[0] == "K" else (1, 0)), (lambda seen: (0, 1))
    met = [
        sign * fasp.evaluate(KUHN, dict(zip(KUHN.agents[::sign], (always, rival)))).values[SEAT]
        for rival in (kings, "random")
        for sign in (1, -1)
    ]
    assert ranked["=bets"] == pytest.approx(np.mean(met)) and len(ranked) == 3 and len(rows) == 6
    assert "'=bets" in Path("runs/tournament/leaderboard.csv").read_text("utf-8-sig")


def test_a_round_robin_in_the_teachers_own_game(run):
    Path("lesson.py").write_text(
        "import numpy as np, fasp_envs as fasp\n"
        "wins = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])\n"
        "game = fasp.repeated_game(wins, -wins, discount=0)\n"
    )
    for action, name in enumerate(("rock", "paper")):
        Path(f"{name}.csv").write_text(f"agent,action\nplayer_0,{action}\nplayer_1,{action}")
    rows = run("tournament", "lesson.py:game", "rock.csv", "paper.csv", "--trust", "--json")["rows"]
    assert [(row["entry"], row["Round robin"], row["Exploitability"]) for row in rows] == [
        ("paper", 1, 1),
        ("rock", -1, 1),
    ]


def test_an_array_with_a_damaged_header(tmp_path):
    np.save(content := io.BytesIO(), np.ones((28, 2)))
    (path := tmp_path / "table.npy").write_bytes(content.getvalue().replace(b"2), }", b"2 ,  "))
    with pytest.raises(fasp.PolicyError, match="not a whole .npy"):
        read_policy("KuhnPoker", path, ["player_0"])
