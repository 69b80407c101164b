"""Losses by information set, in a game that ends."""

from collections.abc import Sequence

import numpy as np

from fasp_envs.analysis.explanations.problem import Blame, ExplanationProblem, Situation, Split, chances
from fasp_envs.analysis.method import Method
from fasp_envs.analysis.sequences import plans_of, sequence_form_of, why_no_sequence_form
from fasp_envs.analysis.solutions.solve import solve_spec
from fasp_envs.analysis.solutions.tree import is_zero_sum_tree, program_payoffs
from fasp_envs.model.tree import GameTree, tree_of
from fasp_envs.policies.seating import resolve
from fasp_envs.solvers.saddle_points import nearest_guarantee
from fasp_envs.trees.reach import reach_of
from fasp_envs.util.types import Array, Sparse

LARGEST_LISTED, WORST = 200_000, 20  # a tree with more sequences lists only so many of its worst information sets


def _obstacle(problem: ExplanationProblem) -> str | None:
    if any(len(side) > 1 for side in problem.sides):
        return ""
    return why_no_sequence_form(tree_of(problem.spec), problem.policies)


def _run(problem: ExplanationProblem) -> Split:
    spec, game = problem.spec, tree_of(problem.spec)
    form, blames = sequence_form_of(game, spec.is_tree_by_design), []
    is_zero_sum = is_zero_sum_tree(game)
    payoffs = program_payoffs(game) if is_zero_sum else None
    is_exploited = payoffs is not None or len(problem.grade.agents) < len(spec.agents)
    for (seat,) in problem.sides:
        plans = plans_of(
            game, [*problem.of([seat]), *problem.response([1 - seat])] if is_exploited else problem.policies
        )
        treeplex, gradient = form.trees[seat].treeplex, form.gradient(seat, plans, spec.reward_table[:, seat].copy())
        if payoffs is None:
            better = treeplex.best_response(gradient.copy())[1].astype(float)
        else:
            better = _nearest_equilibrium(game, seat, treeplex.behaviour(plans[seat]), payoffs)
        blames.append(_blame(game, seat, plans, better, treeplex.losses(gradient, plans[seat], better)))
    return Split(blames, "against the best response" if is_exploited else "in the policies' own play", exact=True)


def _nearest_equilibrium(game: GameTree, seat: int, behaviour: Array, payoffs: Sparse) -> Array:
    """A game may have many equilibria, and a policy is not to blame for being near another than the solver's."""
    treeplexes = [tree.treeplex for tree in game.form.trees][:: -1 if seat else 1]
    own, solved = treeplexes[0], plans_of(game, resolve(game.spec, solve_spec(game.spec).policies, [seat]))[seat]
    plans = [solved, nearest_guarantee(treeplexes, -payoffs.T if seat else payoffs, solved, behaviour)]
    # Where an equilibrium never comes, it keeps the policy's own choice.
    found = [own.behaviour(plan, behaviour) for plan in plans if plan is not None]
    is_reached = own.plan(behaviour) + own.plan(found[0]) > 0
    return min(found, key=lambda other: np.count_nonzero((abs(other - behaviour) > 1e-7) & is_reached))


def _blame(game: GameTree, seat: int, plans: Sequence[Array], better: Array, losses: Array) -> Blame:
    """`losses` has each information set's at its first sequence."""
    spec, tree, agent = game.spec, game.form.trees[seat], game.spec.agents[seat]
    wanted = None
    if tree.size > LARGEST_LISTED:
        wanted = np.flatnonzero(losses >= max(np.partition(losses, -WORST)[-WORST], 1e-300))
        wanted = wanted[np.argsort(-losses[wanted], kind="stable")[:WORST]]
    reached = reach_of(spec.legal_tables(), game.form.trees, plans, seat, wanted)
    labels, actions, states = spec.labels(agent), spec.action_labels[seat], spec.legal_tables().states
    histories: dict[int, tuple[tuple[object, object], ...]] = {0: ()}
    situations = []
    for first, parent, chance, state in zip(*(column.tolist() for column in reached)):  # parents come first
        observation, legal, sequences = tree.information_set(first)
        history, named = histories[parent], [actions[action] for action in legal]
        histories |= {own: (*history, (labels[observation], action)) for own, action in zip(sequences.tolist(), named)}
        if wanted is None or first in wanted:
            played = chances(named, (plans[seat][sequences] / plans[seat][parent]).tolist())
            instead = chances(named, better[sequences].tolist())
            situations.append(
                Situation(
                    (agent,), labels[observation], history, losses.item(first), chance, played, instead, states[state]
                )
            )
    unlisted = 0.0 if wanted is None else float(losses.clip(0).sum() - losses[wanted].sum())
    return Blame(situations, unlisted, float(losses.sum()))


BY_INFORMATION_SET = Method("advantages by information set", _obstacle, _run)
