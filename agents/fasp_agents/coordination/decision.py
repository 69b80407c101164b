"""One agent's choice from its nearest plays: biased adaptive play, or plain adaptive play."""

from typing import Any, NamedTuple

import numpy as np

from fasp_agents.coordination.history import JOINT, TIME, VISITS
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.kernels import inline, kernel, roll, uniform


class Decider(NamedTuple):
    seat: int
    sample: int
    is_biased: bool
    exploration: float
    parts: Array  # (joint actions, agents): each agent's action
    frequencies: Array  # scratch, (agents, most actions)
    scores: Array  # scratch, one for each own action
    legal: Array  # scratch, a flag for each own action
    rng: Array


@inline
def _best_of(decider: Decider) -> int:
    """The legal action with the best score, at random on a tie."""
    scores, legal, rng = decider.scores, decider.legal, decider.rng
    top, largest, chosen, ties = -np.inf, 0.0, 0, 0
    for action in range(len(scores)):
        top, largest = max(top, scores[action]) if legal[action] else top, max(largest, abs(scores[action]))
    for action in range(len(scores)):
        if legal[action] and scores[action] >= top - 1e-12 * largest:
            ties += 1
            chosen = action if ties == 1 or roll(rng, ties) == 0 else chosen
    return chosen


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
def _own_part(decider: Decider, values: Array, bar: float) -> int:
    """At random among this agent's parts of the optimal joint actions."""
    decider.scores[:] = 0
    for joint in range(len(values)):
        if values[joint] >= bar:
            decider.scores[decider.parts[joint, decider.seat]] = 1
    return _best_of(decider)


@inline
def _decide(decider: Decider, values: Array, bar: float, plays: Array, slots: Array, is_frozen: bool) -> int:
    parts, rng, agents = decider.parts, decider.rng, decider.parts.shape[1]
    visits = plays[slots[0], VISITS] + 1 if len(slots) else 1
    # The exponent lets every joint action, and not only every action, recur for ever.
    if decider.exploration and not is_frozen and uniform(rng) < decider.exploration * visits ** (-1 / max(agents, 2)):
        action = roll(rng, len(decider.scores))
        while not decider.legal[action]:
            action = roll(rng, len(decider.scores))
        return action
    if not len(slots):
        return _own_part(decider, values, bar if decider.is_biased else -np.inf)
    drawn, latest, others_agree = min(decider.sample, len(slots)), -1, True
    decider.frequencies[:] = 0
    for place in range(drawn):
        swap = place + roll(rng, len(slots) - place)
        slots[place], slots[swap] = slots[swap], slots[place]
        joint = plays[slots[place], JOINT]
        for seat in range(agents):
            decider.frequencies[seat, parts[joint, seat]] += 1 / drawn
            others_agree &= seat == decider.seat or parts[joint, seat] == parts[plays[slots[0], JOINT], seat]
        if values[joint] >= bar and (latest < 0 or plays[slots[place], TIME] > plays[latest, TIME]):
            latest = slots[place]
    if decider.is_biased:
        if others_agree and latest >= 0:
            return int(parts[plays[latest, JOINT], decider.seat])
        if _score(decider, values, bar, True) > 0:
            return _best_of(decider)
        # No reply is optimal. Make the best of it, but keep inviting the others back.
        if not is_frozen and uniform(rng) < visits**-0.5:
            return _own_part(decider, values, bar)
    _score(decider, values, bar, False)
    return _best_of(decider)


@kernel
def decide(
    decider: Decider,
    values: Array,
    legal: Array,
    tolerance: float,
    is_approximate: bool,
    plays: Array,
    near: Any,
    is_frozen: bool,
    out: Array,
) -> bool:
    """Write an action for each row of values, in which it lowers the masked ones. False if one is NaN or infinite."""
    slots, _, found = near
    for query in range(len(out)):
        own, top, mean = values[query], -np.inf, 0.0
        decider.legal[:] = False
        for joint in range(len(own)):
            mean += own[joint] / len(own)
            if legal[query, joint]:
                top, decider.legal[decider.parts[joint, decider.seat]] = max(top, own[joint]), True
        if not np.isfinite(mean):
            return False
        blur = min(1e-4 * abs(top), 0.02 * abs(top - mean)) if is_approximate else 0.0
        bar = top - tolerance - blur - 1e-10 * abs(top) - 1e-13 * abs(top - mean)
        for joint in range(len(own)):
            own[joint] = own[joint] if legal[query, joint] else min(own[joint], bar - abs(bar) - 1)
        out[query] = _decide(decider, own, bar, plays, slots[query, : found[query]], is_frozen)
    return True
