"""Counterfactual regret minimisation over the sequence form, with agents updating in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.treeplex import Gradient, Treeplex, normalise, read_run
from fasp_envs.util.types import Array


class Variant(NamedTuple):
    """Iteration t counts t^`averaging` in the average. Earlier regrets keep t^`discounting` / (t^`discounting` + 1)."""

    averaging: float
    floors_regrets: bool
    discounting: float | None = None
    predicts: bool = False  # whether it expects the last regret to come again

    def kept(self, iteration: int) -> float:
        return 1.0 if self.discounting is None else 1 - 1 / (iteration**self.discounting + 1)


VARIANTS = {
    "cfr": Variant(0, False),
    "cfr+": Variant(1, True),
    "dcfr+": Variant(4, True, 1.5),
    "pdcfr+": Variant(5, True, 2.3, predicts=True),
}


class RegretMinimiser:
    """With two zero-sum agents, `averages` tend to an equilibrium. `plans` are those of the last iteration."""

    def __init__(self, treeplexes: Sequence[Treeplex], gradient: Gradient, variant: Variant) -> None:
        self.treeplexes, self.gradient, self.variant, self.iterations = treeplexes, gradient, variant, 0
        self.regrets, self.averages, self._values = ([np.zeros(own.size) for own in treeplexes] for _ in range(3))
        self.plans = [own.plan(regrets) for own, regrets in zip(treeplexes, self.regrets)]
        self._weights = [np.zeros(own.size) for own in treeplexes] if variant.predicts else self.regrets
        self._arrays = list(
            zip((own.runs for own in treeplexes), self.regrets, self._weights, self.plans, self.averages)
        )

    def iterate(self) -> None:
        variant, now = self.variant, self.iterations + 1
        floor = 0.0 if variant.floors_regrets else -np.inf
        rule = floor, variant.kept(now - 1), variant.kept(now), variant.predicts, float(now) ** variant.averaging
        for seat, own in enumerate(self._arrays):
            _update(self.gradient(seat, self.plans, self._values[seat]), *own, *rule)
        self.iterations = now


@kernel
def _update(
    values: Array,
    runs: Array,
    regrets: Array,
    weights: Array,
    plan: Array,
    average: Array,
    floor: float,
    kept: float,
    kept_next: float,
    predicts: bool,
    counts: float,
) -> None:
    """Regret matching from the last information set to the first, then the next plan. `weights` may be `regrets`."""
    for run in range(len(runs) - 1, -1, -1):
        parent, first, stride, width, length = read_run(runs, run)
        for place in range(length):
            total = weighted = plain = 0.0
            for action in range(width):
                sequence = first + place + action * stride
                weight = max(weights[sequence], 0.0)
                total, weighted, plain = total + weight, weighted + weight * values[sequence], plain + values[sequence]
            expected = weighted / total if total > 0 else plain / width
            values[parent + place] += expected
            for action in range(width):
                sequence = first + place + action * stride
                regret = values[sequence] - expected
                regrets[sequence] = max(kept * regrets[sequence] + regret, floor)
                if predicts:
                    weights[sequence] = kept_next * regrets[sequence] + regret
    for sequence in range(len(plan)):
        average[sequence] += counts * plan[sequence]
    normalise(runs, weights, plan, True)
