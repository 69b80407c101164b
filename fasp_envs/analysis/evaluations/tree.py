"""Exact values in a game that ends, from the policies' realisation plans."""

import numpy as np

from fasp_envs.analysis.evaluations.problem import Evaluation, EvaluationProblem
from fasp_envs.analysis.method import Method
from fasp_envs.analysis.sequences import (
    needs_sequence_form,
    sequence_form_of,
    values_in_sequence_form,
    why_no_sequence_form,
)
from fasp_envs.model.tree import tree_of


def _obstacle(problem: EvaluationProblem) -> str | None:
    spec, policies, criterion, episodes, _, clock = problem
    is_wanted = episodes is None and clock is None and (criterion.horizon is not None or not criterion.average)
    is_wanted = is_wanted and needs_sequence_form(spec, policies)
    return why_no_sequence_form(tree_of(spec, criterion.horizon), policies) if is_wanted else ""


def _run(problem: EvaluationProblem) -> Evaluation:
    spec = problem.spec.with_discount(problem.criterion.discount)
    sequence_form_of(tree := tree_of(spec, problem.criterion.horizon), is_needed=False)
    found = values_in_sequence_form(tree, problem.policies, spec.legal_tables().measures)
    totals = np.array([value for value, _ in found]) * problem.criterion.step_weight
    values = dict(zip(spec.agents, (spec.reward_weights @ totals + 0.0).tolist()))
    return Evaluation(values, dict(zip(spec.measure_names, totals.tolist())), exact=True)


SEQUENCE_FORM = Method("sequence form", _obstacle, _run)
