"""`cross_play`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fasp_envs.analysis.evaluations.evaluate import evaluate
from fasp_envs.analysis.evaluations.problem import Evaluation
from fasp_envs.analysis.evaluations.sampling import DEFAULT_EPISODES
from fasp_envs.analysis.method import Answer
from fasp_envs.foreign.environment import ForeignEnv, Setting, setting_of
from fasp_envs.policies.forms import PolicyLike, by_agent
from fasp_envs.policies.predict import NoProbabilitiesError
from fasp_envs.util.checks import check_choice, check_integer
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.progress import progress
from fasp_envs.util.types import Array

if TYPE_CHECKING:
    from PIL import Image

MOST_ENTRIES = 300


@dataclass(frozen=True, eq=False)
class CrossPlay(Answer):
    """The result of `fasp.cross_play`. Every array follows the order of `names`.

    The Nash average treats the scores as a zero-sum game between an entry and whoever it must meet. Unlike a plain
    mean, it does not reward an entry for doing well against many copies of another.

    Attributes:
        names: the entries'.
        seats: the agents whom a row's entry plays, and those whom a column's does.
        values: (rows, columns): the mean value of the row's agents.
        margins: (rows, columns): how far each 95% interval reaches from that, or 0 where it is exact.
        scores: (entries, entries): what the first gets when it meets the second, as the mean of both ways round.
        evaluations: each cell's `Evaluation`, by its pair of names.
        exact: whether every cell is.
        method: those of the cells.
        reason: why some are sampled, or None.

    Example:
        >>> table = fasp.cross_play("PrisonersDilemma", {name: name for name in ("cooperate", "defect")}, horizon=1)
        >>> table.values, table.nash_average
        (array([[-1., -3.],
               [ 0., -2.]]), array([0., 1.]))
    """

    names: tuple[str, ...]
    seats: tuple[tuple[str, ...], tuple[str, ...]]
    values: Array
    margins: Array = field(repr=False)
    scores: Array = field(repr=False)
    evaluations: dict[tuple[str, str], Evaluation] = field(repr=False)

    @cached_property
    def nash_average(self) -> Array:
        """(entries,) weights: of the mixtures whose worst score is highest, the one of greatest entropy."""
        from fasp_envs.solvers.nash_averaging import most_even_maximin

        return most_even_maximin(self.scores)

    @cached_property
    def ratings(self) -> Array:
        """(entries,) each one's score against the hardest mixture to meet. In a zero-sum game the best is 0."""
        from fasp_envs.solvers.nash_averaging import most_even_maximin

        return np.asarray(self.scores @ most_even_maximin(-self.scores.T))

    def picture(self, limits: tuple[float, float] | None = None) -> Image.Image:
        """The matrix with its axes, a key and the Nash average. `limits` are the ends of the key's range."""
        from fasp_envs.render.matrix import matrix_picture

        return matrix_picture(self.names, self.seats, self.values, self.margins, self.nash_average, limits)

    def _repr_html_(self) -> str:
        from fasp_envs.render.html import still

        return still(self.picture(), "The cross-play matrix")


def row_agents(game: Setting) -> tuple[str, ...]:
    """The first side; or the first agent, where all are one side or nothing is known of sides."""
    setting = setting_of(game)
    is_one = isinstance(setting, ForeignEnv) or len(setting.sides) == 1
    return setting.agents[:1] if is_one else setting.names(setting.sides[0])  # type: ignore[union-attr]


def meet(
    game: Setting,
    row: PolicyLike,
    column: PolicyLike,
    seats: Sequence[str],
    prepare: Callable[[dict[str, Any]], PolicyLike] | None = None,
    **options: Any,
) -> Evaluation:
    """One entry in these seats and another in the rest: exact, unless it cannot be or `options` ask for episodes."""
    policies: Any = {}
    for agent in setting_of(game).agents:
        entry = row if agent in seats else column
        policies[agent] = (by_agent(entry) or {}).get(agent, entry)
    policies = prepare(policies) if prepare else policies
    try:
        return evaluate(game, policies, **options)
    except NoProbabilitiesError:
        options["episodes"] = DEFAULT_EPISODES
        return evaluate(game, policies, **options)


def cross_play(
    game: Setting,
    entries: Mapping[str, PolicyLike],
    *,
    seats: str | Sequence[str] | None = None,
    prepare: Callable[[dict[str, Any]], PolicyLike] | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
) -> CrossPlay:
    """Let every entry meet every other, and itself, both ways round: as rivals, or as strangers in a team.

    A cell is exact wherever `fasp.evaluate` can be, and is otherwise sampled.

    Args:
        game: a game, an id, a model file, or any PettingZoo parallel environment with discrete actions.
        entries: from a name to policies for every agent. An array or a function is used as it is in each seat.
        seats: the agents whom a row's entry plays. By default, the first side; or in a team, its first agent.
        prepare: takes each cell's mapping from agent to policy, and returns the policies to grade. Use it to let
            adaptive agents practise together.
        discount: in place of the game's own.
        horizon: sum only this many steps.
        episodes: sample every cell, from this many.
        seed: for sampling. All cells share it, so they meet the same luck.

    Returns:
        A `CrossPlay`, with `.values`, `.nash_average` and `.picture()`.

    Raises:
        PolicyError: an entry lacks a seat, does not fit, or controls agents of both the row and the column.
        ValueError: there are no entries or over 300, or no agent is left for the column.

    Example:
        >>> beats = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
        >>> hands = dict(rock=[[1, 0, 0]], paper=[[0, 1, 0]], scissors=[[0, 0, 1]], shears=[[0, 0, 1]])
        >>> fasp.cross_play(fasp.repeated_game(beats, -beats), hands).nash_average.round(3)
        array([0.333, 0.333, 0.167, 0.167])
    """
    if not isinstance(entries, Mapping):
        raise TypeError(f"entries is a mapping from names to policies, not {type(entries).__name__}")
    size, setting = check_integer("the number of entries", len(entries), 1, MOST_ENTRIES), setting_of(game)
    game = game if isinstance(setting, ForeignEnv) else setting.game  # so that a file is read once
    chosen = row_agents(game) if seats is None else [seats] if isinstance(seats, str) else seats
    rows = tuple(dict.fromkeys(check_choice("agent", agent, setting.agents) for agent in chosen))
    columns = tuple(agent for agent in setting.agents if agent not in rows)
    if not (rows and columns):
        raise ValueError(f"cross-play needs an agent for the row and another for the column, among {setting.agents}")
    options, cells = {"discount": discount, "horizon": horizon, "episodes": episodes, "seed": seed}, {}
    with progress(f"Crossing {size} entries in {setting.name}") as report:
        for done, (row, column) in enumerate(itertools.product(entries, repeat=2)):
            report(done, size**2)
            try:
                cells[row, column] = meet(game, entries[row], entries[column], rows, prepare, **options)
            except PolicyError as error:
                raise PolicyError(f"where {row!r} meets {column!r}: {error}") from error

    def matrix(figure: Callable[[Evaluation, str], float], agents: Sequence[str]) -> Array:
        figures = [[figure(cell, agent) for agent in agents] for cell in cells.values()]
        return np.reshape(np.mean(figures, axis=1), (size, size))

    values, others = (matrix(lambda cell, agent: cell.values[agent], agents) for agents in (rows, columns))
    if not isinstance(setting, ForeignEnv) and setting.is_zero_sum and rows == setting.names(setting.sides[0]):
        others = -values  # in the first side's units
    return CrossPlay(
        tuple(entries),
        (rows, columns),
        values,
        matrix(_margin, rows),
        (values + others.T) / 2,
        cells,
        exact=all(cell.exact for cell in cells.values()),
        method=" and ".join(dict.fromkeys(cell.method for cell in cells.values())),
        reason="; ".join(dict.fromkeys(cell.reason for cell in cells.values() if cell.reason)) or None,
    )


def _margin(cell: Evaluation, agent: str) -> float:
    return max(abs(end - cell.values[agent]) for end in cell.intervals[agent]) if cell.intervals else 0.0
