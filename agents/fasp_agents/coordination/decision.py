"""One agent's choice from its nearest plays: biased adaptive play, or plain adaptive play."""

from typing import Any, NamedTuple

import numpy as np

from fasp_agents.coordination.history import JOINT, TIME, VISITS
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.kernels import inline, kernel, pick, roll, uniform

UNBIASED, PAPER, EXTENDED = range(3)  # the rules
NO_FAVOURITE = -1


class Decider(NamedTuple):
    seat: int
    sample: int
    rule: int
    probe: float
    exploration: float
    temperature: float
    parts: Array  # (joint actions, agents): each agent's action
    frequencies: Array  # scratch, (agents, most actions)
    scores: Array  # scratch, one for each own action
    legal: Array  # scratch, a flag for each own action
    weights: Array  # scratch, one for each joint action
    rng: Array


class Stage(NamedTuple):
    """The game that is played at each of n observations."""

    values: Array  # (n, joint actions)
    legal: Array  # (n, joint actions) flags
    # (n,) the optimal joint action to take until a teammate shows otherwise, or NO_FAVOURITE. A play is recorded as
    # the number of joint actions if it was the favourite, and then stands for the favourite wherever it is recalled.
    favourites: Array


@inline
def _only(decider: Decider, action: Any) -> None:
    decider.scores[:] = 0
    decider.scores[action] = 1


@inline
def _own_parts(decider: Decider, values: Array, bar: float) -> None:
    """This agent's parts of the optimal joint actions."""
    decider.scores[:] = 0
    for joint in range(len(values)):
        if values[joint] >= bar:
            decider.scores[decider.parts[joint, decider.seat]] = 1


@inline
def _score(decider: Decider, values: Array, bar: float, is_virtual: bool) -> float:
    """Each own action's payoff against the product of the teammates' frequencies. Returns the best."""
    scores, top = decider.scores, -np.inf
    scores[:] = 0
    for joint in range(len(values)):
        payoff = 1.0 * (values[joint] >= bar) if is_virtual else values[joint]
        for seat in range(decider.parts.shape[1] * (payoff != 0)):
            payoff *= 1.0 if seat == decider.seat else decider.frequencies[seat, decider.parts[joint, seat]]
        scores[decider.parts[joint, decider.seat]] += payoff
    for score in scores:
        top = max(top, score)
    return top


@inline
def _explores(decider: Decider, values: Array, legal: Array, bar: float, visits: int) -> bool:
    """Whether this decision is spent on an action drawn at random, which is then scored."""
    rng = decider.rng
    # The exponent lets every joint action, and not only every action, recur for ever.
    if decider.exploration and uniform(rng) < decider.exploration * visits ** (-1 / max(decider.parts.shape[1], 2)):
        decider.scores[:] = 0
        return True
    if not decider.temperature:
        return False
    for joint in range(len(values)):
        loss = max(bar - values[joint], 0.0)
        decider.weights[joint] = legal[joint] * np.exp(-loss * np.log(1 + visits) / decider.temperature)
    drawn = pick(rng, decider.weights)
    _only(decider, decider.parts[drawn, decider.seat])
    return bool(values[drawn] < bar)


@inline
def _weigh(decider: Decider, stage: Stage, query: int, bar: float, plays: Array, slots: Array, is_frozen: bool) -> None:
    """Leave scores, among the best of which the agent is indifferent. A frozen one draws nothing for them."""
    parts, rng, values, favourite = decider.parts, decider.rng, stage.values[query], stage.favourites[query]
    visits = plays[slots[0], VISITS] + 1 if len(slots) else 1
    if not is_frozen and _explores(decider, values, stage.legal[query], bar, visits):
        return
    if not len(slots):
        if favourite == NO_FAVOURITE:
            _own_parts(decider, values, -np.inf if decider.rule == UNBIASED else bar)
        else:
            _only(decider, parts[favourite, decider.seat])
        return
    drawn, first, latest, latest_time, others_agree = min(decider.sample, len(slots)), 0, -1, -1, True
    decider.frequencies[:] = 0
    for place in range(drawn):
        swap = place if is_frozen else place + roll(rng, len(slots) - place)
        slots[place], slots[swap] = slots[swap], slots[place]
        joint, time = plays[slots[place], JOINT], plays[slots[place], TIME]
        joint = joint if joint < len(values) else favourite
        first = first if place else joint
        for seat in range(parts.shape[1]):
            decider.frequencies[seat, parts[joint, seat]] += 1 / drawn
            others_agree &= seat == decider.seat or parts[joint, seat] == parts[first, seat]
        if values[joint] >= bar and time > latest_time:
            latest, latest_time = joint, time
    if decider.rule == UNBIASED:
        _score(decider, values, bar, False)
    elif others_agree and latest >= 0:
        _only(decider, parts[latest, decider.seat])
    elif _score(decider, values, bar, True) == 0:
        # No reply is optimal. Our rule makes the best of it, but now and then invites the others back.
        if decider.rule == PAPER or (not is_frozen and uniform(rng) < decider.probe * visits**-0.5):
            _own_parts(decider, values, bar)
        else:
            _score(decider, values, bar, False)


@inline
def _choose(decider: Decider, flags: Array, draws: bool) -> int:
    """Flag the legal actions with the best score, and draw one of them."""
    scores, legal = decider.scores, decider.legal
    top, largest, chosen, ties = -np.inf, 0.0, 0, 0
    for action in range(len(scores)):
        top, largest = max(top, scores[action]) if legal[action] else top, max(largest, abs(scores[action]))
    for action in range(len(scores)):
        flags[action] = legal[action] and scores[action] >= top - 1e-12 * largest
        if flags[action]:
            ties += 1
            chosen = action if ties == 1 or (draws and roll(decider.rng, ties) == 0) else chosen
    return chosen


@kernel
def decide(
    decider: Decider,
    stage: Stage,
    tolerance: float,
    is_approximate: bool,
    plays: Array,
    near: Any,
    is_frozen: bool,
    flags: Array,
    out: Array,
) -> bool:
    """Flag each row's equally good actions, and unless `out` is empty, draw one into it.

    It lowers the values of masked joint actions in place. Returns False if a value is NaN or infinite.
    """
    slots, _, found = near
    for query in range(len(flags)):
        own, legal, top, mean = stage.values[query], stage.legal[query], -np.inf, 0.0
        decider.legal[:] = False
        for joint in range(len(own)):
            mean += own[joint] / len(own)
            if legal[joint]:
                top, decider.legal[decider.parts[joint, decider.seat]] = max(top, own[joint]), True
        if not np.isfinite(mean):
            return False
        blur = min(1e-4 * abs(top), 0.02 * abs(top - mean)) if is_approximate else 0.0
        bar = top - tolerance - blur - 1e-10 * abs(top) - 1e-13 * abs(top - mean)
        for joint in range(len(own)):
            own[joint] = own[joint] if legal[joint] else min(own[joint], bar - abs(bar) - 1)
        _weigh(decider, stage, query, bar, plays, slots[query, : found[query]], is_frozen)
        chosen = _choose(decider, flags[query], len(out) > 0)
        if len(out):
            out[query] = chosen
    return True
