"""Section 5's mechanisms. Each takes any finite game and returns a new one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.model.calls import for_each
from fasp_envs.model.distributions import outcomes
from fasp_envs.model.errors import ModelError
from fasp_envs.model.finite import Definition, TabularGame
from fasp_envs.model.game import Game
from fasp_envs.model.limits import limits
from fasp_envs.model.moves import Moves
from fasp_envs.model.options import number, one_of
from fasp_envs.model.rows import Rows, distinct_rows
from fasp_envs.model.scenarios import general_sum
from fasp_envs.model.tables import Entries, Labels, Tables
from fasp_envs.model.types import Array, Label

Rule = Callable[[Label], Label]


def with_events(game: Game, event: Rule) -> Game:
    """After agents observe and before their actions take effect, `event(state)` changes the state."""
    game, events = _tabulate_events(game, event)
    tables = game.tables()
    sources, entries = events.owners(), tables.entries(tables.rows(events.columns))
    draw, move = np.divmod(entries.rows, tables.moves.count)
    shares = entries.probabilities * events.probabilities[draw]
    rows = sources[draw] * tables.moves.count + move
    paid = entries.outcomes
    if tables.arrivals is not None:  # an event may end the game by itself
        paid = np.where(tables.terminal[events.columns[draw]], tables.arrivals[entries.following], paid)
    if tables.turns is not None:
        due, able = (
            tables.turns[states, tables.moves.movers[move]] > 0 for states in (sources[draw], events.columns[draw])
        )
        if len(clash := np.flatnonzero(due & ~able & ~tables.terminal[events.columns[draw]])):
            state = tables.states[sources[draw[clash[0]]]]
            raise ModelError(f"from {state!r}, the event leads to a state in which the mover never has the turn")
    return _derive(game, "events", tables.with_entries(Entries(rows, entries.following, shares, paid)))


def with_nature(game: Game, event: Rule, rate: float | Callable[[Label], float]) -> Game:
    """A null agent takes each step with probability `rate` (or `rate(state)`), and plays `event(state)`.

    Its step pays the measures of the state reached, in games that measure states alone. In a simultaneous game
    it takes the place of the joint action.
    """
    game, events = _tabulate_events(game, event)
    tables = game.tables()
    width, everything = tables.moves.count, np.arange(tables.size)
    rates = np.array(
        for_each("rate", tables.states, lambda state: number("rate", rate(state) if callable(rate) else rate, 0, 1))
    )
    rates[tables.terminal] = 0
    share = np.repeat(rates[:, None], width, axis=1)  # the event's part of each row
    turns = None
    if tables.turns is not None:
        turns = tables.turns * (1 - rates[:, None])
        turns[:, -1] += rates
        share[:, :-1] = 0
        share[:, -1] /= np.where(rates > 0, turns[:, -1], 1)
    own = tables.entries(tables.rows(everything))
    rows = np.flatnonzero(share)
    positions, drawn = events.expand(rows // width)
    reached = events.columns[drawn]
    paid = np.zeros_like(reached) if tables.arrivals is None else tables.arrivals[reached]
    extra = (rows[positions], reached, events.probabilities[drawn] * share.ravel()[rows[positions]], paid)
    own = own._replace(probabilities=own.probabilities * (1 - share.ravel()[own.rows]))
    entries = Entries(*map(np.concatenate, zip(own, extra)))
    return _derive(game, "nature", tables.with_entries(entries, turns=turns))


def with_broken_actuator(game: Game, agent: str, actuator: Rule) -> Game:
    """When the agent intends an action, `actuator(action)` is carried out. Both are action labels."""
    seat, tables = game.seat(agent), game.tables()
    labels, moves = game.action_labels[seat], tables.moves

    def law(action: Label) -> Array:
        row = np.zeros(len(labels))
        for actual, probability in outcomes(actuator(action)):
            row[labels.index(one_of("action", actual, labels))] += probability
        return row

    # The last row leaves alone the moves in which this agent has no action.
    slips = Rows.from_dense(np.vstack([*for_each("actuator", labels, law, "action"), np.eye(1, len(labels))]))
    intended, drawn = slips.expand(moves.actions[:, seat] % (len(labels) + 1))
    actual = moves.actions[intended]
    actual[:, seat] = np.where(actual[:, seat] < 0, -1, slips.columns[drawn])
    entries = tables.entries(tables.rows(np.arange(tables.size), moves.index(actual)))
    state, slip = np.divmod(entries.rows, len(intended))
    shares = entries.probabilities * slips.probabilities[drawn[slip]]
    changed = entries._replace(rows=state * moves.count + intended[slip], probabilities=shares)
    return _derive(game, "a broken actuator", tables.with_entries(changed))


def with_stale_observations(game: Game, agents: Sequence[str] | None = None) -> Game:
    """The agents (default: all) observe the state of one step ago. A state becomes `(now, before)`."""
    tables, seats = (
        game.tables(),
        [game.seat(agent) for agent in ([agents] if isinstance(agents, str) else agents or game.agents)],
    )
    size, first = np.int64(tables.size), np.flatnonzero(tables.initial)
    pairs = np.union1d(first * size + first, tables.steps.columns * size + tables.steps.owners() // tables.moves.count)
    limits.check("states", len(pairs), "with stale observations the game has {} states")
    now, before = np.divmod(pairs, size)
    entries = tables.entries(tables.rows(now))
    following = np.searchsorted(pairs, entries.following * size + now[entries.rows // tables.moves.count])
    owners, old = tables.sensing.expand(before)
    seen, shares = tables.signals[tables.sensing.columns[old]], tables.sensing.probabilities[old]
    if len(set(seats)) < len(game.agents):
        earlier, new = tables.sensing.expand(now[owners])
        is_stale = np.isin(np.arange(len(game.agents)), seats)
        seen = np.where(is_stale, seen[earlier], tables.signals[tables.sensing.columns[new]])
        owners, shares = owners[earlier], shares[earlier] * tables.sensing.probabilities[new]
    signals, emitted = distinct_rows(seen)
    stale = tables.with_entries(
        entries._replace(following=following),
        **tables.per_state(now) | {"sensing": Rows.from_sorted(owners, emitted, shares, len(pairs))},
        signals=signals,
        states=Labels(np.column_stack([now, before]), partial(_pair, tables.states)),
        initial=tables.initial[now] * (now == before),
    )
    return _derive(game, "stale observations", stale)


def flatten(game: Game) -> Game:
    """A turn-taking game as a simultaneous one, in which a step is a round.

    All choose first. Then each moves once, in an order drawn from the turn-taking function among those who
    have not yet moved. The round's measures add up, and its discount is that of as many turns as there are
    agents.
    """
    tables, count = game.tables(), len(game.agents)
    if tables.turns is None:
        raise ModelError(f"{game.name} is already simultaneous")
    if tables.turns[:, -1].any() or tables.noise:
        raise ModelError("flatten takes a game without nature's turns or random measures")
    joint = Moves(game.action_counts, turn_taking=False)
    limits.check("entries", tables.size * joint.count * count, "the flattened tables need {} entries")
    rows = np.arange(tables.size * joint.count)
    states, shares = rows // joint.count, np.ones(len(rows))
    waiting, paid = np.ones((len(rows), count), bool), np.zeros((len(rows), 0), np.int32)
    for _ in range(count):
        weights = tables.turns[states, :-1] * waiting
        stuck: Array = weights.sum(1) == 0  # then nature's row, which stays put, stands in
        paths, movers = np.nonzero(np.column_stack([weights, stuck]))
        chances = np.where(stuck[paths], 1, weights[paths, movers % count] / (weights.sum(1) + stuck)[paths])
        moves = tables.moves.offsets[movers] + np.where(
            stuck[paths], 0, joint.actions[rows[paths] % joint.count, movers % count]
        )
        step = tables.entries(states[paths] * tables.moves.count + moves)
        kept = paths[step.rows]
        waiting = waiting[kept] & (np.arange(count) != movers[step.rows, None])
        rows, states = rows[kept], step.following
        shares = shares[kept] * chances[step.rows] * step.probabilities
        paid = np.column_stack([paid[kept], step.outcomes])
    rounds, which = distinct_rows(np.sort(paid, axis=1))
    measures = np.vstack([tables.measures[:1], tables.measures[rounds].sum(1)])
    entries = Entries(rows, states, shares, which + 1)
    flat = tables.with_entries(entries, moves=joint, turns=None, measures=measures, arrivals=None)
    return _derive(game, "flattened turns", flat).replace(discount=game.discount**count)


def _pair(states: Sequence[Label], numbers: Array) -> Label:
    return states[numbers[0]], states[numbers[1]]


def _tabulate_events(game: Game, event: Rule) -> tuple[Game, Rows]:
    """The event as rows, over a game that is widened until it holds every state that events lead to."""
    laws: dict[Label, Mapping[Label, float]] = {}
    while True:
        tables = game.tables()
        pending = [state for state in tables.states if state not in laws]
        unknown = []
        while pending:  # follow chains of events now, rather than compile the game again for each link
            for state, law in zip(pending, for_each("event", pending, lambda state: dict(outcomes(event(state))))):
                laws[state] = law
            pending = list(dict.fromkeys(new for state in pending for new in laws[state] if new not in laws))
            unknown += pending
            limits.check("rule_states", len(unknown), "the event leads to at least {} new states")
        if not unknown:
            break
        game = game.covering(unknown)
    triples = [
        (source, tables.index[target], share)
        for source, state in enumerate(tables.states)
        for target, share in laws[state].items()
    ]
    sources, targets, shares = map(np.array, zip(*triples))
    return game, Rows.from_sorted(sources, targets, shares, tables.size).normalised()


def _derive(game: Game, mechanism: str, tables: Tables) -> Game:
    def each(table: Callable[[str], Any]) -> tuple[Any, ...]:
        return tuple(map(table, game.agents))

    definition = Definition(
        f"{game.name} with {mechanism}",
        game.agents,
        game.action_labels,
        each(game.labels),
        game.measure_names,
        tables.reachable(),
        each(game.features),
    )
    paid = {agent: dict(zip(game.measure_names, row)) for agent, row in zip(game.agents, game.reward_weights)}
    if game.has_masks:
        definition = replace(definition, masks=each(game.masks))
    return TabularGame(definition=definition, rewards=general_sum(paid), discount=game.discount, cycles=game.max_cycles)
