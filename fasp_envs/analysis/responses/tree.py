"""One agent's exact response in a game that ends, over its information sets."""

import numpy as np

from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.analysis.sequences import (
    FoundPolicies,
    needs_sequence_form,
    plans_of,
    sequence_form_of,
    value_and_size,
    why_no_sequence_form,
)
from fasp_envs.analysis.structure import seats_that_see_the_state
from fasp_envs.model.tree import ENDLESS
from fasp_envs.trees.cuts import choose_cut
from fasp_envs.trees.from_tables import graph_of_mdp, longest_play
from fasp_envs.trees.information import InformationTree
from fasp_envs.trees.sequence_form import sequence_form
from fasp_envs.trees.subsets import recall_of
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.types import Array


def _response(problem: ResponseProblem, tree: InformationTree, gradient: Array) -> BestResponse:
    value, chosen = tree.treeplex.best_response(gradient)
    return BestResponse(FoundPolicies(problem.spec, {problem.seats[0]: (tree, chosen)}), value, value, exact=True)


def _sequence_form_obstacle(problem: ResponseProblem) -> str | None:
    spec, policies = problem.spec, problem.others
    if len(problem.seats) > 1 or (problem.horizon is not None and not needs_sequence_form(spec, policies)):
        return ""
    is_reactive = not (needs_sequence_form(spec, policies) or any(policy.state_size for policy in policies))
    if is_reactive and problem.seats[0] in spec.derived(seats_that_see_the_state):
        return ""
    return why_no_sequence_form(problem.tree, policies)


def _in_sequence_form(problem: ResponseProblem) -> BestResponse:
    spec, (seat,) = problem.spec, problem.seats
    form = sequence_form_of(problem.tree, spec.is_tree_by_design)
    present = [] if why_no_sequence_form(problem.tree, problem.present) else problem.present
    plans = plans_of(problem.tree, [*problem.others, *present])
    gradient = form.gradient(seat, plans, spec.reward_table[:, seat].copy())
    if present:
        problem.present_value.append(value_and_size(gradient, plans[seat]))
    return _response(problem, form.trees[seat], gradient)


def _search_obstacle(problem: ResponseProblem) -> str | None:
    if len(problem.seats) > 1 or problem.horizon is not None:
        return ""
    return ENDLESS if longest_play(problem.mdp) is None else None


def _search(problem: ResponseProblem) -> BestResponse:
    """The others become part of chance. This takes any policy with a table, and only the histories that it plays."""
    spec, whose = problem.spec, problem.spec.agents[problem.seats[0]]
    try:
        graph = graph_of_mdp(problem.mdp, spec.discount)
        cut = choose_cut(graph, 1, spec.name)
        tree = InformationTree.unfolding(recall_of(graph, 0, whose), whose)
    except TooLargeError as error:
        raise InapplicableError(str(error)) from error
    return _response(
        problem, tree, sequence_form(graph, [tree], cut).gradient(0, [], np.append(0, problem.mdp.rewards))
    )


SEQUENCE_FORM = Method("sequence form", _sequence_form_obstacle, _in_sequence_form)
TREE_SEARCH = Method("tree search", _search_obstacle, _search)
