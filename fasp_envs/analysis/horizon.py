"""`with_horizon`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fasp_envs.catalogue import spec_of
from fasp_envs.model.derived import derive
from fasp_envs.model.game import Game, GameLike
from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.clock import Clock, clocked
from fasp_envs.tabular.tables import Labels
from fasp_envs.util.checks import check_integer
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Label


def clock_of(spec: GameSpec, rounds: int) -> Clock:
    """What `max_cycles` counts: joint steps, or as many agents' turns as there are agents."""
    return Clock(rounds * (len(spec.agents) if spec.turn_taking else 1), counts_nature=False)


def timed_game(spec: GameSpec, clock: Clock) -> Game:
    """An observation's index is `time * observations + observation`."""
    tables, times = clocked(spec.tables(), clock), np.arange(clock.steps + 1)
    cells = len(times) * sum(np.multiply(spec.observation_counts, np.add(spec.feature_widths, 1)).tolist())
    limits.check("entries", cells, "with a clock, the features need {} entries")
    now = tables.vectors(tables.sensing.row_ids())[:, 1].clip(max=clock.steps)
    signals, emitted = distinct_rows(tables.signals[tables.sensing.indices] + now[:, None] * spec.observation_counts)
    tables = replace(
        tables, signals=signals.astype(np.int32), sensing=tables.sensing._replace(indices=emitted.astype(np.int32))
    )
    labels, features, masks = [], [], []
    for agent, count in zip(spec.agents, spec.observation_counts):
        labels.append(Labels(range(count * len(times)), partial(_timed, spec.labels(agent))))
        left = 1 - times.repeat(count) / clock.steps
        features.append(np.column_stack([np.tile(spec.features(agent), (len(times), 1)), left]).astype(np.float32))
        masks.append(np.tile(spec.masks(agent), (len(times), 1)))
    return derive(spec, f"a horizon of {clock.steps} steps", tables, (labels, features, masks), clock.steps + 1)


def _timed(labels: Sequence[Label], index: int) -> Label:
    return labels[index % len(labels)], index // len(labels)


def with_horizon(game: GameLike, rounds: int) -> Game:
    """A game that ends after some rounds, and whose agents see the clock. Its end is a true termination.

    A round is what `max_cycles` counts: a joint step, or as many agents' turns as there are agents.

    Args:
        game: a finite game, an id or a model file.
        rounds: how many are played, unless the game ends sooner.

    Returns:
        The new game. A state is `(state, time)` and a label is `(label, time)`, where the time counts joint steps or
        agents' turns. The features gain the share of the time that is left.

    Raises:
        TooLargeError: those pairs are past `fasp.limits`.

    Example:
        >>> short = fasp.with_horizon(fasp.game("Tiger", discount=1), 3)
        >>> round(fasp.solve(short).values["player_0"], 9)
        2.72
    """
    spec = spec_of(game)
    return timed_game(spec, clock_of(spec, check_integer("rounds", rounds, 1)))
