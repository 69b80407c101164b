"""Counterfactual regret minimisation, as a reference for games that end."""

from typing import Any, Self

import fasp_envs as fasp
from fasp_envs import GameLike
from fasp_envs.toolkit.basics import check_choice, check_integer
from fasp_envs.toolkit.games import spec_of, tree_of
from fasp_envs.toolkit.trees import VARIANTS, FoundPolicies, RegretMinimiser


class CFR:
    """Counterfactual regret minimisation over the whole game, with agents updating in turn. Nothing is sampled.

    With two zero-sum agents, the average policies tend to an equilibrium. In other games they need not.

    Args:
        game: one that always ends, with any number of agents.
        variant: "cfr"; "cfr+", which floors regrets at 0 and weighs iteration t by t; "dcfr+", which also discounts
            regrets; or "pdcfr+", which also expects the last regret to come again.

    Raises:
        ValueError: the game need not end, or is too large.

    Example:
        >>> learner = CFR("LeducPoker").learn(1000)
        >>> fasp.exploitability("LeducPoker", learner.policies).upper < 0.001
        True
    """

    def __init__(self, game: GameLike, variant: str = "cfr+") -> None:
        self.game, rule = fasp.game(game), VARIANTS[check_choice("variant", variant, VARIANTS)]
        self._spec = spec = spec_of(self.game)
        if reason := tree_of(spec).obstacle:
            raise ValueError(f"CFR needs a game that always ends, but in {spec.name} {reason}")
        self._trees, gradient = tree_of(spec).form.trees, tree_of(spec).form.paying(list(spec.reward_table.T))
        self._minimiser = RegretMinimiser([tree.treeplex for tree in self._trees], gradient, rule)

    @property
    def steps(self) -> int:
        """The iterations so far."""
        return self._minimiser.iterations

    def learn(self, steps: int) -> Self:
        """Go on for this many iterations."""
        for _ in range(check_integer("steps", steps, 0)):
            self._minimiser.iterate()
        return self

    @property
    def policies(self) -> dict[str, Any]:
        """Each agent's average policy."""
        weights = [own.copy() for own in self._minimiser.averages]
        return dict(FoundPolicies(self._spec, dict(enumerate(zip(self._trees, weights)))))
