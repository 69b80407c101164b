"""The mechanisms of the FASP paper's section 5. Each takes any finite game and returns a new one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, cast

import numpy as np

from fasp_envs.model.derived import derive
from fasp_envs.model.finite import UNBOUND_MODELS
from fasp_envs.model.game import Game
from fasp_envs.model.rule_spec import RuleSpec
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.calls import for_each
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import Labels, Transitions
from fasp_envs.util.checks import check_choice, check_number
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

Rule = Callable[[Label], Label]


def _mechanism[Mechanism: Callable[..., Game]](build: Mechanism) -> Mechanism:
    """Remember how a game with `allowed` was changed, so that its version 1 policy files still open."""

    @wraps(build)
    def remembering(game: Game, *positional: Any, **named: Any) -> Game:
        def unbound() -> Any:
            return build(own_spec(game).without_binding_masks().game, *positional, **named).model  # type: ignore[attr-defined]

        made: Any = build(game, *positional, **named)
        if own_spec(game).redraws_masked:
            UNBOUND_MODELS[made.model] = unbound
        return cast(Game, made)

    return cast(Mechanism, remembering)


@_mechanism
def with_events(game: Game, event: Rule) -> Game:
    """A game in which something happens after agents observe, and before their actions take effect.

    The transition becomes T'(s' | s, a) = Σ_e event(e | s) T(s' | e, a).

    Args:
        game: a finite game.
        event: from a state to a state, or to a distribution of states.

    Returns:
        The new game.

    Raises:
        ModelError: the event leads to a state that a game without Python rules lacks, or where the mover has no turn.

    Example:
        >>> gusty = fasp.with_events(fasp.game("ShortCorridor"), lambda square: fasp.chance(0.1, 0, otherwise=square))
        >>> round(fasp.evaluate(gusty, "random").values["player_0"], 3)
        -14.321
    """
    spec, events = _tabulate_events(own_spec(game), event)
    tables = spec.tables()
    sources, entries = events.row_ids(), tables.entries(tables.rows(events.indices))
    draw, move = np.divmod(entries.rows, tables.moves.count)
    probabilities = entries.probabilities * events.probabilities[draw]
    rows = sources[draw] * tables.moves.count + move
    reward_ids = entries.reward_ids
    if tables.arrival_ids is not None:  # an event may end the game by itself
        reward_ids = np.where(
            tables.terminal[events.indices[draw]], tables.arrival_ids[entries.next_states], reward_ids
        )
    if tables.turns is not None:
        due, able = (
            tables.turns[states, tables.moves.movers[move]] > 0 for states in (sources[draw], events.indices[draw])
        )
        if len(clash := np.flatnonzero(due & ~able & ~tables.terminal[events.indices[draw]])):
            state = tables.states[sources[draw[clash[0]]]]
            raise ModelError(f"from {state!r}, the event leads to a state in which the mover never has the turn")
    return derive(
        spec, "events", tables.with_entries(Transitions(rows, entries.next_states, probabilities, reward_ids))
    )


@_mechanism
def with_nature(game: Game, event: Rule, rate: float | Callable[[Label], float]) -> Game:
    """A game in which a null agent takes some of the steps.

    Its step pays the measures of the state reached, in games that measure states alone. In a simultaneous game it
    takes the place of the joint action.

    Args:
        game: a finite game.
        event: the null agent's move, from a state to a state or a distribution of states.
        rate: the probability that a step is the null agent's, or a function from the state to that.

    Returns:
        The new game.

    Raises:
        ModelError: the rate is no probability, or the event leads to a state that a game without Python rules lacks.

    Example:
        >>> slow = fasp.with_nature(fasp.game("ShortCorridor"), lambda square: square, rate=0.5)
        >>> round(fasp.evaluate(slow, "random").values["player_0"], 9)  # twice the 12 steps without it
        -24.0
    """
    spec, events = _tabulate_events(own_spec(game), event)
    tables = spec.tables()
    width, everything = tables.moves.count, np.arange(tables.size)
    rates = np.array(
        for_each(
            "rate", tables.states, lambda state: check_number("rate", rate(state) if callable(rate) else rate, 0, 1)
        )
    )
    rates[tables.terminal] = 0
    event_probability = np.repeat(rates[:, None], width, axis=1)  # the event's part of each row
    turns = None
    if tables.turns is not None:
        turns = tables.turns * (1 - rates[:, None])
        turns[:, -1] += rates
        event_probability[:, :-1] = 0
        event_probability[:, -1] /= np.where(rates > 0, turns[:, -1], 1)
    own = tables.entries(tables.rows(everything))
    rows = np.flatnonzero(event_probability)
    positions, drawn = events.expand(rows // width)
    reached = events.indices[drawn]
    reward_ids = np.zeros_like(reached) if tables.arrival_ids is None else tables.arrival_ids[reached]
    extra = (
        rows[positions],
        reached,
        events.probabilities[drawn] * event_probability.ravel()[rows[positions]],
        reward_ids,
    )
    own = own._replace(probabilities=own.probabilities * (1 - event_probability.ravel()[own.rows]))
    entries = Transitions(*map(np.concatenate, zip(own, extra)))
    return derive(spec, "nature", tables.with_entries(entries, turns=turns))


@_mechanism
def with_broken_actuator(game: Game, agent: str, actuator: Rule) -> Game:
    """A game in which one agent's action is not always the one that it meant.

    Args:
        game: a finite game.
        agent: whose actuator is broken.
        actuator: from the label of the intended action to the one carried out, or to a distribution of labels.

    Returns:
        The new game.

    Raises:
        ModelError: the actuator gives something that is not one of the agent's actions.

    Example:
        >>> stuck = fasp.with_broken_actuator(fasp.game("Climbing", discount=0), "player_0", lambda action: 2)
        >>> fasp.solve(stuck).values["player_0"]
        5.0
    """
    spec = own_spec(game)
    seat, tables = spec.seat(agent), spec.tables()
    labels, moves = spec.action_labels[seat], tables.moves

    def distribution(action: Label) -> Array:
        row = np.zeros(len(labels))
        for actual, probability in outcomes(actuator(action)):
            row[labels.index(check_choice("action", actual, labels))] += probability
        return row

    # The last row leaves alone the moves in which this agent has no action.
    slips = CSR.from_dense(np.vstack([*for_each("actuator", labels, distribution, "action"), np.eye(1, len(labels))]))
    intended, drawn = slips.expand(moves.actions[:, seat] % (len(labels) + 1))
    actual = moves.actions[intended]
    actual[:, seat] = np.where(actual[:, seat] < 0, -1, slips.indices[drawn])
    entries = tables.entries(tables.rows(np.arange(tables.size), moves.index(actual)))
    state, slip = np.divmod(entries.rows, len(intended))
    probabilities = entries.probabilities * slips.probabilities[drawn[slip]]
    changed = entries._replace(rows=state * moves.count + intended[slip], probabilities=probabilities)
    return derive(spec, "a broken actuator", tables.with_entries(changed))


@_mechanism
def with_stale_observations(game: Game, agents: Sequence[str] | None = None) -> Game:
    """A game in which agents observe the state of one step ago.

    Args:
        game: a finite game.
        agents: those whose view is stale; by default, all.

    Returns:
        The new game, whose states are `(now, before)`.

    Raises:
        TooLargeError: those pairs are past `fasp.limits`.

    Example:
        >>> stale = fasp.with_stale_observations(fasp.game("Boutilier"))
        >>> ("s2", "s1") in stale.tables().index
        True
    """
    spec = own_spec(game)
    tables = spec.tables()
    seats = [spec.seat(agent) for agent in ([agents] if isinstance(agents, str) else agents or spec.agents)]
    size, first = np.int64(tables.size), np.flatnonzero(tables.initial)
    pairs = np.union1d(first * size + first, tables.steps.indices * size + tables.steps.row_ids() // tables.moves.count)
    limits.check("states", len(pairs), "with stale observations the game has {} states")
    now, before = np.divmod(pairs, size)
    entries = tables.entries(tables.rows(now))
    next_states = np.searchsorted(pairs, entries.next_states * size + now[entries.rows // tables.moves.count])
    row_ids, old = tables.sensing.expand(before)
    joint, probabilities = tables.signals[tables.sensing.indices[old]], tables.sensing.probabilities[old]
    if len(set(seats)) < len(spec.agents):
        earlier, new = tables.sensing.expand(now[row_ids])
        is_stale = np.isin(np.arange(len(spec.agents)), seats)
        joint = np.where(is_stale, joint[earlier], tables.signals[tables.sensing.indices[new]])
        row_ids, probabilities = row_ids[earlier], probabilities[earlier] * tables.sensing.probabilities[new]
    signals, emitted = distinct_rows(joint)
    stale = tables.with_entries(
        entries._replace(next_states=next_states),
        **tables.per_state(now) | {"sensing": CSR.from_sorted(row_ids, emitted, probabilities, len(pairs))},
        signals=signals,
        states=Labels(np.column_stack([now, before]), partial(_pair, tables.states)),
        initial=tables.initial[now] * (now == before),
    )
    return derive(spec, "stale observations", stale)


@_mechanism
def flatten(game: Game) -> Game:
    """A turn-taking game as a simultaneous one, in which a step is a round (Appendix A of the FASP paper).

    All choose first. Then each moves once, in an order drawn from the turn-taking function among those who have not
    yet moved. The round's measures add up, and with n agents its discount is discount^n.

    Args:
        game: a finite turn-taking game.

    Returns:
        The simultaneous game.

    Raises:
        ModelError: the game is already simultaneous, or has nature's turns or random measures.

    Example:
        >>> flat = fasp.flatten(fasp.game("RoundSoccer"))
        >>> flat.turn_taking, round(flat.discount, 9)
        (False, 0.9)
    """
    spec = own_spec(game)
    tables, count = spec.tables(), len(spec.agents)
    if tables.turns is None:
        raise ModelError(f"{spec.name} is already simultaneous")
    if tables.turns[:, -1].any() or tables.noise:
        raise ModelError("flatten takes a game without nature's turns or random measures")
    joint = Moves(spec.action_counts, turn_taking=False)
    limits.check("entries", tables.size * joint.count * count, "the flattened tables need {} entries")
    rows = np.arange(tables.size * joint.count)
    states, probabilities = rows // joint.count, np.ones(len(rows))
    waiting, reward_ids = np.ones((len(rows), count), bool), np.zeros((len(rows), 0), np.int32)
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
        rows, states = rows[kept], step.next_states
        probabilities = probabilities[kept] * chances[step.rows] * step.probabilities
        reward_ids = np.column_stack([reward_ids[kept], step.reward_ids])
    rounds, which = distinct_rows(np.sort(reward_ids, axis=1))
    measures = np.vstack([tables.measures[:1], tables.measures[rounds].sum(1)])
    entries = Transitions(rows, states, probabilities, which + 1)
    flat = tables.with_entries(entries, moves=joint, turns=None, measures=measures, arrival_ids=None)
    return derive(spec, "flattened turns", flat).replace(discount=spec.discount**count)


def _pair(states: Sequence[Label], numbers: Array) -> Label:
    return states[numbers[0]], states[numbers[1]]


def _tabulate_events(spec: GameSpec, event: Rule) -> tuple[GameSpec, CSR]:
    """The event as rows, over a game that is widened until it holds every state that events lead to."""
    distributions: dict[Label, Mapping[Label, float]] = {}
    while True:
        tables = spec.tables()
        pending = [state for state in tables.states if state not in distributions]
        unknown = []
        while pending:  # follow chains of events now, rather than compile the game again for each link
            for state, distribution in zip(
                pending, for_each("event", pending, lambda state: dict(outcomes(event(state))))
            ):
                distributions[state] = distribution
            pending = list(
                dict.fromkeys(new for state in pending for new in distributions[state] if new not in distributions)
            )
            unknown += pending
            limits.check("rule_states", len(unknown), "the event leads to at least {} new states")
        if not unknown:
            break
        if not isinstance(spec, RuleSpec):
            raise ModelError(f"{unknown[0]!r} is not a state of {spec.name}")
        spec = spec.covering(unknown)
    triples = [
        (source, tables.index[target], probability)
        for source, state in enumerate(tables.states)
        for target, probability in distributions[state].items()
    ]
    sources, targets, probabilities = map(np.array, zip(*triples))
    return spec, CSR.from_sorted(sources, targets, probabilities, tables.size).normalised()
