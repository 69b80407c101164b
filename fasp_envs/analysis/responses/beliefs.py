"""Bounds on the best response of one agent who does not see the state, from a search over its beliefs."""

import numpy as np

from fasp_envs.analysis.method import InapplicableError, Method
from fasp_envs.analysis.responses.problem import BestResponse, ResponseProblem
from fasp_envs.policies.graph import GraphForm
from fasp_envs.solvers.advantages import PolicyValues
from fasp_envs.solvers.automata import PolicyGraph
from fasp_envs.solvers.beliefs import BeliefBounds, BeliefSearch
from fasp_envs.solvers.effort import Effort
from fasp_envs.solvers.policy_iteration import solve_mdp
from fasp_envs.solvers.pomdp import fold
from fasp_envs.tabular.masks import stand_ins
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.progress import progress
from fasp_envs.util.types import Array

UNFINISHED = "the search over beliefs stopped before its bounds met; give it a gap or more seconds"


def search_beliefs(problem: ResponseProblem, effort: Effort) -> tuple[BeliefBounds, Array]:
    """For one decider who sees all that the responders do. Also gives a point at which it makes each observation."""
    spec, mdp, legal = problem.spec, problem.mdp, problem.legal
    try:
        folded = fold(mdp, spec.discount, distinct_rows(problem.views)[1], legal, spec.turn_taking)
        uniform = legal / np.add.reduceat(legal, mdp.groups[:-1], axis=1).repeat(np.diff(mdp.groups), axis=1)
        informed = solve_mdp(mdp, spec.discount).values
        random = PolicyValues(mdp, spec.discount, uniform, ~np.isnan(informed)).rough.values
        informed, random = (folded.action_values(np.nan_to_num(own)) for own in (informed, random))
        search = BeliefSearch(folded.pomdp, informed, np.average(random, 1, folded.legal), mdp.unit)
    except TooLargeError as error:
        raise InapplicableError(str(error)) from error
    with progress(f"Searching the beliefs of {', '.join(spec.names(problem.seats))}") as report:
        return search.run(effort, report), folded.points


def legal_graph(problem: ResponseProblem, seat: int, graph: PolicyGraph) -> GraphForm:
    """A solver's masked action has the row of the first legal one, which is therefore played."""
    masks = problem.induced.masks(seat)
    return GraphForm(graph._replace(actions=stand_ins(masks)[graph.observations, graph.actions]).ordered(), masks.shape)


def _run(problem: ResponseProblem) -> BestResponse:
    (seat,), ((lower, upper, graph), points) = problem.seats, search_beliefs(problem, problem.effort)
    policy = legal_graph(
        problem, seat, graph._replace(observations=problem.mdp.observations[points[graph.observations], 0])
    )
    return BestResponse({problem.spec.agents[seat]: policy}, lower, upper, exact=lower == upper, reason=UNFINISHED)


BELIEF_SEARCH = Method("belief search", lambda problem: None if len(problem.seats) == 1 else "", _run)
