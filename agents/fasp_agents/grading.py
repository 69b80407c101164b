"""The figures that say how good some policies are, for whichever agents they cover."""

from typing import Any

import fasp_envs as fasp
from fasp_envs.analysis.evaluation import has_tables
from fasp_envs.analysis.observability import deciding_states
from fasp_envs.analysis.profiles import seat_policies
from fasp_envs.model.game import Game


def covered_agents(game: Game, policies: Any) -> list[str]:
    return [game.agents[seat] for seat in sorted(s for part in seat_policies(game, policies) for s in part.seats)]


def completed(game: Game, policies: Any, others: Any = "random") -> dict[str, Any]:
    """A policy for every agent: the given ones where they apply, and `others` elsewhere."""
    covered = covered_agents(game, policies)
    return {agent: policies if agent in covered else others for agent in game.agents}


def grade(
    game: Game, policies: Any, others: Any = "random", *, bounds: bool = True, **criterion: Any
) -> dict[str, Any]:
    """The first covered agent's value, and the exploitability where it is defined and the tables fit.

    Without `bounds`, exploitability is left out of partly observed games, where it takes a search.
    """
    covered = covered_agents(game, policies)
    result = fasp.evaluate(game, completed(game, policies, others), **criterion)
    figures: dict[str, Any] = {
        "agents": covered,
        "value": result.values[covered[0]],
        "value_is_exact": result.exact,
    }
    if result.intervals:
        figures["value_low"], figures["value_high"] = result.intervals[covered[0]]
    figures["centralised"] = result.centralised
    seats = tuple(map(game.seat, covered))
    is_whole = len(seats) == len(game.agents) or (game.is_zero_sum and seats in game.sides)
    if is_whole and has_tables(game) and not criterion.get("horizon") and (bounds or is_quick_to_grade(game)):
        found = fasp.exploitability(game, policies, discount=criterion.get("discount"))
        figures |= {
            "exploitability": found.lower,
            "exploitability_upper": found.upper,
            "exploitability_is_exact": found.exact,
        }
    return figures


def is_quick_to_grade(game: Game) -> bool:
    return game.flattened() is not None or game.tables().size < 1000 or game.derived(deciding_states) is not None
