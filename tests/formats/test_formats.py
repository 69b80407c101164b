import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test
from support import assert_sample_fits, seeds

import fasp_envs as fasp
from fasp_envs.formats.text import Words
from fasp_envs.toolkit.games import spec_of

LAMP = """# A lamp that may be broken, with a café's light
discount: 0.5
values: reward
states: fine broken
actions: look mend
observations: bright dim
start: 0.25 0.75
T: look identity
T: mend : * : fine 1  # always works
O: * uniform
O: look
0.9 0.1
0.2 0.8
R: look : * : * : dim -1
R: mend : broken : * : * +4
"""


def two_tigers():
    """Nair and others' decentralised tiger problem, from its definition."""
    lines = ["agents: 2", "discount: 1", "values: reward", "states: left right", "start:", "uniform"]
    lines += ["actions:", *["listen left right"] * 2, "observations:", *["left right"] * 2]
    lines += [
        "T: * : uniform",
        "T: listen listen :",
        "identity",
        "O: * : uniform",
        "R: * : * : * : * : -100",
        "R: listen listen : * : * : * : -2",
    ]
    for tiger, safe in (("left", "right"), ("right", "left")):
        heard = {tiger: 0.85, safe: 0.15}
        lines += [f"O: listen listen : {tiger} : {a} {b} : {heard[a] * heard[b]}" for a in heard for b in heard]
        for door, both, one in ((tiger, -50, -101), (safe, 20, 9)):
            lines += [
                f"R: {pair} : {tiger} : * : * : {paid}"
                for pair, paid in ((f"{door} {door}", both), (f"{door} listen", one), (f"listen {door}", one))
            ]
    return "\n".join(lines)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    def write_and_load(content, name="model.pomdp"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return fasp.load(folder / name)

    return write_and_load


def value(game, policy="random", **options):
    return fasp.evaluate(game, policy, **options).values[game.agents[0]]


def test_a_reward_is_paid_on_time_and_with_its_observation(load):
    game = load(LAMP)
    assert game.labels("player_0") == ("bright", "dim", None) and game.discount == 0.5
    assert value(game, lambda seen: (1, 0), horizon=1) == pytest.approx(-(0.25 * 0.1 + 0.75 * 0.8))
    env = fasp.batch_env(game, 500, observations="index")
    assert (env.reset(0) == 2).all()
    seen, rewards, *_ = env.step(np.zeros((500, 1), int))
    assert np.array_equal(rewards, -seen)


def test_the_optimal_three_step_controller_for_two_tigers(load):
    game = load(two_tigers(), "tigers.dpomdp")

    def act(heard, sound):
        return np.eye(3)[{"left": 2, "right": 1}[sound] if heard == (sound,) else 0]

    controller = fasp.controller(act, lambda heard, sound, action: (sound,) if sound else (), ())
    policies = dict.fromkeys(game.agents, controller)
    assert value(game, policies, horizon=3) == pytest.approx(5.1908125, abs=1e-12)
    assert_sample_fits(
        fasp.evaluate(game, policies, horizon=3, episodes=20_000), fasp.evaluate(game, policies, horizon=3)
    )
    assert game.tables().size == 6  # each tiger at the start, after listening, and after a door
    parallel_api_test(fasp.parallel_env(game), 20)
    with pytest.raises(fasp.DivergenceError):
        value(game)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda text: "\ufeff" + text, "a.pomdp"),
        (lambda text: text.replace("\n", "\r\n"), "a.POMDP"),
        (lambda text: text.replace("\n", "\r"), "a.pomdp"),
        (lambda text: text.replace(" ", "\t").replace(":", "\t:"), "a.Pomdp"),
        (lambda text: text.replace(" : ", ":").replace(": ", ":"), "a.pomdp"),
        (lambda text: text.encode("cp1252"), "a.pomdp"),
        (lambda text: gzip.compress(text.encode()), "a.pomdp.GZ"),
        (lambda text: " ".join(line.partition("#")[0] for line in text.splitlines()), "a.pomdp"),
        (
            lambda text: (
                text.replace("reward", "rewards").replace("mend : broken", "1 : 1").replace("0.25 0.75", "2.5e-1 .75")
            ),
            "a.pomdp",
        ),
        (lambda text: text.replace("reward", "cost").replace("-1", "1").replace("+4", "-4"), "a.pomdp"),
        (
            lambda text: text.replace("T: look identity", "T: * : * : * 0.5\nT: * : * : broken 0\nT: look\n1 0\n0 1"),
            "a.pomdp",
        ),
        (
            lambda text: text.replace(
                "R: look : * : * : dim -1", "R: look : fine\n0 -1 0 -1\nR: look : broken : * 0 -1"
            ),
            "a.pomdp",
        ),
    ],
)
def test_a_file_reads_the_same_however_it_is_written(load, change, name):
    assert spec_of(load(change(LAMP), name)).identity == spec_of(load(LAMP)).identity


@pytest.mark.parametrize(
    ("start", "broken"),
    [
        ("", 0.5),
        ("start: uniform", 0.5),
        ("start: broken", 1),
        ("start: 1", 1),
        ("start: 0", 0),
        ("start: 0 1", 1),
        ("start: fine broken", 0.5),
        ("start include: 1", 1),
        ("start exclude: broken", 0),
    ],
)
def test_every_form_of_start(load, start, broken):
    text = LAMP.replace("start: 0.25 0.75", start)
    assert value(load(text), lambda seen: (0, 1), horizon=1) == 4 * broken
    assert value(load(text + "T: mend : * reset"), lambda seen: (0, 1)) == pytest.approx(8 * broken)


@settings(max_examples=60)
@given(seeds, st.sampled_from([1, 2, 3]), st.booleans())
def test_random_files_in_every_form_fit_their_arrays(load, seed, agents, is_pomdp):
    generator, is_pomdp = np.random.default_rng(seed), is_pomdp and agents == 1
    size, actions, sights = (
        int(generator.integers(1, 4)),
        generator.integers(1, 4, agents),
        generator.integers(1, 3, agents),
    )
    moves, signals = actions.prod(), sights.prod()
    tables = {
        "T": generator.dirichlet(np.ones(size), (moves, size)),
        "O": generator.dirichlet(np.ones(signals), (moves, size)),
    }
    tables["R"] = generator.integers(-3, 4, (moves, size, size, signals))
    lines = [] if is_pomdp else [f"agents: {agents}"]
    lines += [f"states: {size}", "actions:", *map(str, actions), "observations:", *map(str, sights)]

    def joint(index, counts):
        return " ".join(map(str, np.unravel_index(index, counts))) if generator.integers(2) else str(index)

    for name, table in tables.items():
        depth = int(generator.integers(1 + (name == "R"), table.ndim + 1))
        for cell in np.ndindex(table.shape[:depth]):
            fields = [joint(cell[0], actions), *map(str, cell[1:])]
            if depth == table.ndim and name != "T":
                fields[-1] = joint(cell[-1], sights)
            gap = " " if depth == table.ndim else "\n"
            lines.append(
                f"{name}: {' : '.join(fields)}{'' if is_pomdp else ' :'}{gap}"
                f"{' '.join(map(str, np.ravel(table[cell])))}"
            )
    game = load("\n".join(lines), "random.pomdp" if is_pomdp else "random.dpomdp")
    policies = [generator.dirichlet(np.ones(count), rows + 1) for count, rows in zip(actions, sights)]
    first, later = np.ones(1), np.ones((1, 1))
    for policy in policies:
        first, later = np.kron(first, policy[-1]), np.kron(later, policy[:-1])
    mass, expected = np.tile(first, (size, 1)) / size, 0
    for _ in range(3):
        flow = np.einsum("sa,ast,ato->asto", mass, tables["T"], tables["O"])
        mass, expected = np.einsum("asto,ob->tb", flow, later), expected + (flow * tables["R"]).sum()
    assert value(game, dict(zip(game.agents, policies)), horizon=3, discount=1) == pytest.approx(expected)


def test_a_star_for_one_agent_and_named_agents(load):
    game = load(
        "agents: ann bo\nstates: 1\nactions:\n2\nx y z\nobservations:\n1\n1\n"
        "T: * : identity\nO: * : uniform\nR: * y : * : * : * : 6",
        "a.dpomdp",
    )
    assert game.agents == ("ann", "bo") and value(game, horizon=1) == pytest.approx(2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.2 0.8", "0.2 0.7", "line 11: the probabilities of O for action look and state broken sum to 0.9"),
        ("0.2 0.8", "0.2", "line 14: expected number 4 of the 4 that begin on line 12, but found 'R'"),
        ("0.2 0.8", "0.2 0.8 0", "line 13: expected `T:`, `O:` or `R:`, but found '0'"),
        ("0.2 0.8", "0,2 0,8", "line 13: .* but found '0,2'"),
        ("0.2 0.8", "1.2 -0.2", "line 11: a probability must be from 0 to 1"),
        ("mend : broken", "mend : borken", "line 15: unknown state 'borken'; did you mean 'broken'"),
        ("mend : broken", "2 : broken", "line 15: unknown action '2'"),
        ("+4", "nan", "line 15: expected a number"),
        ("+4", "", "line 15: expected a number, but the file ends"),
        ("discount: 0.5", "discount: 2", "line 2: the discount"),
        ("discount: 0.5", "discont: 0.5", "line 2: .*'discont'"),
        ("values: reward", "values: points", "line 3: expected `reward` or `cost`"),
        ("fine broken", "fine fine", "line 4: .*all different"),
        ("actions: look mend\n", "", "expected `actions:`"),
        ("0.25 0.75", "0.25 0.5", "line 7: `start` needs 2 probabilities"),
        ("T: look identity\n", "", "ends without T for action look and state fine"),
    ],
)
def test_a_broken_file_names_its_line_and_the_cause(load, old, new, message):
    with pytest.raises(fasp.ModelError, match=message):
        load(LAMP.replace(old, new))


def test_files_that_are_not_text(load):
    for content, name, message in (
        (b"", "a.pomdp", "file ends"),
        (LAMP.encode("utf-16"), "a.pomdp", "UTF-8"),
        (gzip.compress(LAMP.encode())[:-20], "a.pomdp.gz", "gzip"),
    ):
        with pytest.raises(fasp.ModelError, match=message):
            load(content, name)


@pytest.mark.parametrize(
    "header",
    ["states: 99999999999 actions: 2", "states: 1000000 actions: 1000000", "states: 1000000 actions: 2"],
)
def test_an_absurd_size_is_refused(load, header):
    with pytest.raises(fasp.TooLargeError, match="fasp.limits"):
        load(f"{header} observations: 2 T: * uniform O: * uniform")


def test_a_path_serves_wherever_an_id_does(tmp_path):
    (path := tmp_path / "lamp.pomdp").write_text(LAMP, "utf-8")
    assert fasp.evaluate(path, "random").values == fasp.evaluate(str(path), "random").values
    assert fasp.gym_env(str(path), discount=0.9).game.discount == 0.9


def test_a_star_overwrites_part_of_a_row_that_others_share(load):
    head = "agents: 2\nstates: a b\nstart: a\nactions:\n2\n2\nobservations:\nx y\nx y\nT: * :\nidentity\n"
    body = "O: * : * : x x : 1\nO: 1 * : * : * : 0\nO: 1 * : * : y * : 0.5\nR: * : * : * : y * : 1\n"
    assert value(load(head + body, "a.dpomdp"), horizon=1) == 0.5
    with pytest.raises(fasp.ModelError, match="line 16"):
        load(head + body + "R: 0 0 : a : * : x y 3", "a.dpomdp")


def test_every_spelling_of_a_number_is_read_as_python_reads_it(tmp_path):
    generator, spelt = np.random.default_rng(0), ["0", "5.", ".5", "007", "-.25", "+3e2", "1E-3", "9007199254740993"]
    for length in generator.integers(1, 20, 30_000):  # more than one piece of the file
        digits, point = "".join(map(str, generator.integers(10, size=length))), generator.integers(length + 1)
        spelt.append(f"{digits[:point]}.{digits[point:]}")
    (tmp_path / "numbers.pomdp").write_text("\n".join(spelt) + " 1.2.3 . 1_0 nan")
    words = Words(tmp_path / "numbers.pomdp")
    assert words.numbers(len(spelt)).tolist() == list(map(float, spelt))
    assert [words[place] for place in range(len(spelt))] == spelt
    assert np.isnan(words.stream.values[words.stream.ids[words.at :]]).all()
