"""Compiling Python rules to tables, by search from the first states."""

import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.model.calls import NATURE, blame, for_each, turn_law
from fasp_envs.model.distributions import Distribution, outcomes
from fasp_envs.model.errors import ModelError, TooLargeError
from fasp_envs.model.finite import Definition
from fasp_envs.model.limits import limits
from fasp_envs.model.palette import Palette
from fasp_envs.model.rows import Rows, distinct_rows
from fasp_envs.model.tables import Entries, Tables
from fasp_envs.model.types import Array, Label


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Sorted, so that indices do not depend on the order of discovery."""
    listed = list(labels)
    try:
        return tuple(sorted(listed))
    except TypeError:
        return tuple(sorted(listed, key=repr))


class Compiler:
    def __init__(self, game: Any) -> None:
        self.game = game
        self.arguments = game.move_arguments()
        self.index: dict[Label, int] = {}
        self.terminal: dict[int, bool] = {}
        self.turns: dict[int, list[float]] = {}
        self.rows, self.following, self.probabilities = array("i"), array("i"), array("d")

    def compile(self, roots: Iterable[Label]) -> Definition:
        game, width = self.game, len(self.arguments)
        try:
            opening = dict(outcomes(game.initial() if callable(game.initial) else game.initial))
        except Exception as error:
            raise blame(f"{game.name}.initial", "at the start", error) from error
        for root in (*opening, *roots):
            self._search(root)
        states = in_order(self.index)
        found = [self.index[state] for state in states]
        rank = np.argsort(found).astype(np.int32)
        sources, moves = np.divmod(np.asarray(self.rows), width)
        rows, following = rank[sources] * width + moves, rank[np.asarray(self.following)]
        names, outcome_of_entry, measuring = self._measures(states, rows, following)
        labels, sensing, signals = self._observations(states)
        initial = np.array([opening.get(state, 0.0) for state in states])
        tables = Tables.assemble(
            Entries(rows, following, np.asarray(self.probabilities), outcome_of_entry),
            states=states,
            initial=initial / initial.sum(),
            terminal=np.array([self.terminal[number] for number in found]),
            moves=game.moves,
            sensing=sensing,
            signals=signals,
            turns=np.array([self.turns[number] for number in found]) if game.turn_taking else None,
            **measuring,
        )
        features = self._per_observation("encode", labels, self._encode) if game.defines("encode") else None
        masks = self._per_observation("allowed", labels, self._mask) if game.defines("allowed") else None
        return Definition(game.name, tuple(game.agents), game.action_labels, labels, names, tables, features, masks)

    def _search(self, root: Label) -> None:
        """Depth first, so that a game without end meets the limit after few calls."""
        if root in self.index:
            return
        self.index[root] = len(self.index)
        stack = [self._explore(root, self.index[root])]
        while stack:
            deeper = next(stack[-1], None)
            if deeper is None:
                stack.pop()
            else:
                stack.append(deeper)

    def _explore(self, state: Label, number: int) -> Iterator[Any]:
        """Record a state's transitions, pausing with the exploration of each new state."""
        game, index, transition = self.game, self.index, self.game.transition
        add_row, add_target, add_share = self.rows.append, self.following.append, self.probabilities.append
        if number >= limits.rule_states or len(self.rows) > limits.entries:
            limits.check("rule_states", number + 1, f"{game.name} has at least {{}} states")
            limits.check("entries", len(self.rows), f"{game.name} has at least {{}} transitions")
        rule, arguments = "terminal", ()
        try:
            over = self.terminal[number] = bool(game.terminal(state))
            moves: Iterable[tuple[int, Any]] = enumerate(self.arguments, number * len(self.arguments))
            if game.turn_taking:
                rule, movers = "turn", (*game.agents, NATURE)
                law = self.turns[number] = turn_law((lambda _: movers[0]) if over else game.turn, state, movers)
                moves = [(row, given) for row, given in moves if law[movers.index(given[0])]]
            rule = "transition"
            for row, arguments in () if over else moves:
                result = transition(state, *arguments)
                for target, share in result.probabilities.items() if type(result) is Distribution else outcomes(result):
                    if target not in index:
                        if target is None:
                            raise ModelError("it returned None; is a `return` missing?")
                        index[target] = len(index)
                        yield self._explore(target, index[target])
                    add_row(row)
                    add_target(index[target])
                    add_share(share)
        except TooLargeError:
            raise
        except Exception as error:
            raise blame(f"{game.name}.{rule}", _place(state, arguments), error) from error

    def _measures(
        self, states: Sequence[Label], rows: Array, following: Array
    ) -> tuple[tuple[str, ...], Array, dict[str, Any]]:
        game, palette = self.game, Palette()

        def measure(state: Label) -> tuple[Any, int]:
            result = game.measures(state)
            return result, palette.add(result)

        results, numbers = zip(*for_each(f"{game.name}.measures", states, measure))
        arrivals = np.array(numbers, np.int32)
        outcome_of_entry = arrivals[following]
        if game.defines("transition_measures"):
            for entry, (row, target) in enumerate(zip(rows.tolist(), following.tolist())):
                state, arguments = (
                    states[row // len(self.arguments)],
                    self.arguments[row % len(self.arguments)],
                )
                try:
                    paid = game.transition_measures(state, *arguments, states[target])
                    outcome_of_entry[entry] = palette.add(results[target], paid)
                except Exception as error:
                    raise blame(f"{game.name}.transition_measures", _place(state, arguments), error) from error
        names, measures, noise = palette.tabulate()
        if not names:
            raise ModelError(f"{game.name} measures nothing; write `measures` or `transition_measures`")
        on_states = None if game.defines("transition_measures") else arrivals
        return names, outcome_of_entry, {"measures": measures, "noise": noise, "arrivals": on_states}

    def _observations(self, states: Sequence[Label]) -> tuple[tuple[Sequence[Label], ...], Rows, Array]:
        game, count = self.game, len(self.game.agents)
        if not game.defines("observation") and not game.defines("joint_observation"):
            numbers = np.arange(len(states), dtype=np.int32)
            return (states,) * count, Rows.certain(numbers), np.repeat(numbers[:, None], count, axis=1)

        def law(state: Label) -> list[tuple[Label, float]]:
            pairs = list(outcomes(game.joint_observation(state)))
            for joint, _ in pairs:
                if not isinstance(joint, tuple) or len(joint) != count:
                    raise ModelError(f"it must give a tuple of {count} observations, not {joint!r}")
                hash(joint)
            return pairs

        rule = "joint_observation" if game.defines("joint_observation") else "observation"
        laws = for_each(f"{game.name}.{rule}", states, law)
        joints, shares = zip(*itertools.chain.from_iterable(laws))
        labels, columns = [], []
        for seen in zip(*joints):
            labels.append(in_order(set(seen)))
            index = {label: number for number, label in enumerate(labels[-1])}
            columns.append([index[label] for label in seen])
        signals, emitted = distinct_rows(np.array(columns, np.int32).T)
        owners = np.repeat(np.arange(len(states)), list(map(len, laws)))
        return (
            tuple(labels),
            Rows.from_sorted(owners, emitted, np.array(shares), len(states)).normalised(),
            signals,
        )

    def _per_observation(self, rule: str, labels: Sequence[Sequence[Label]], call: Callable[..., Array]) -> list[Array]:
        tables = []
        for agent, own in zip(self.game.agents, labels):
            rows = for_each(f"{self.game.name}.{rule}", own, partial(call, agent=agent), f"{agent}'s observation")
            if len(set(map(len, rows))) > 1:
                raise ModelError(f"{self.game.name}.{rule} must give {agent} the same number of features each time")
            tables.append(np.array(rows))
        return tables

    def _encode(self, observation: Label, agent: str) -> Array:
        features = np.array(list(self.game.encode(observation, agent)), np.float32)
        if features.ndim != 1 or not len(features) or not np.isfinite(features).all():
            raise ModelError(f"it must give a flat list of finite numbers, not {features}")
        return features

    def _mask(self, observation: Label, agent: str) -> Array:
        actions, allowed = (
            self.game.action_labels[self.game.seat(agent)],
            set(self.game.allowed(observation, agent)),
        )
        if not allowed or not allowed <= set(actions):
            raise ModelError(f"it must give some of the actions {actions}, not {allowed}")
        return np.array([action in allowed for action in actions], np.int8)


def _place(state: Label, arguments: tuple[Any, ...]) -> str:
    mover = f" for {arguments[0]}" if len(arguments) == 2 else ""
    return f"in state {state!r}" + (f" with action {arguments[-1]!r}{mover}" if arguments else "")
