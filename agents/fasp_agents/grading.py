"""The figures that say how good some policies are, for whichever agents they cover."""

from typing import Any

import fasp_envs as fasp
from fasp_envs import Game, PolicyLike
from fasp_envs.toolkit.games import GameSpec, is_fully_observed, opposition, seat_policies, spec_of, tree_of


def covered_agents(game: Game, policies: PolicyLike) -> list[str]:
    spec = spec_of(game)
    return list(spec.names(sorted(seat for policy in seat_policies(spec, policies) for seat in policy.seats)))


def grade(
    game: Game,
    policies: PolicyLike,
    others: PolicyLike = "random",
    *,
    bounds: bool = True,
    horizon: int | None = None,
    gap: float | None = None,
    seconds: float | None = None,
) -> dict[str, Any]:
    """The first covered agent's value, and the exploitability where it is defined and the tables fit.

    Without `bounds`, exploitability is left out of partly observed games, where it takes a search.
    """
    spec, covered = spec_of(game), covered_agents(game, policies)
    everyone = {agent: policies if agent in covered else others for agent in game.agents}
    result = fasp.evaluate(game, everyone, horizon=horizon)
    figures: dict[str, Any] = {
        "agents": covered,
        "value": result.values[covered[0]],
        "value_of": covered[0],
        "value_is_exact": result.exact,
    }
    if result.intervals:
        figures["value_low"], figures["value_high"] = result.intervals[covered[0]]
    figures["centralised"] = result.centralised
    seats = tuple(map(spec.seat, covered))
    is_whole = len(seats) == len(game.agents) or (seats in spec.sides and opposition(spec, horizon) is not None)
    if is_whole and has_exact_model(spec) and (bounds or is_quick_to_grade(game)):
        try:
            found = fasp.exploitability(game, policies, horizon=horizon, gap=gap, seconds=seconds)
        except fasp.TooLargeError as error:
            return figures | {"why_not": str(error)}
        figures |= {
            "exploitability": found.lower,
            "exploitability_upper": found.upper,
            "exploitability_is_exact": found.exact,
            "exploitability_is_sampled": found.sampled,
            "gap_to": found.gap_to,
        }
    return figures


def has_exact_model(spec: GameSpec) -> bool:
    return spec.has_finite_observations if spec.is_tree_by_design else not spec.why_no_tables()


def is_quick_to_grade(game: Game) -> bool:
    spec = spec_of(game)
    return not tree_of(spec).obstacle or is_fully_observed(spec) or spec.tables().size < 1000
