"""Biased adaptive play, and its approximate form for infinite state spaces."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.agent import Coordinator
from fasp_agents.coordination.decision import EXTENDED, PAPER, Decider, decide
from fasp_agents.coordination.history import JOINT, ROW, TIME, VISITS, History
from fasp_agents.coordination.sources import ValuesLike
from fasp_envs import PolicyError
from fasp_envs.toolkit.basics import (
    DAMAGE_ERRORS,
    Array,
    FilePath,
    check_choice,
    check_integer,
    check_number,
    read_archive,
    write_archive,
)
from fasp_envs.toolkit.games import Setting, setting_of
from fasp_envs.toolkit.kernels import streams

FORMAT = "fasp-conventions"
type Rule = Literal["extended", "paper"]
RULES = {"extended": EXTENDED, "paper": PAPER}
PROBE = 0.25


class BAP(Coordinator):
    """Biased adaptive play: one agent settles on an optimal joint action with its teammates, without talking.

    It draws K of the last m joint actions at this observation. If the others did the same in all, and one is optimal,
    it repeats its part of the latest such. Otherwise it replies to their frequencies in the game that pays 1 for an
    optimal joint action. Call `predict` for an action, and `observe` with each joint action.

    Args:
        values: joint-action values: an array with an axis for each agent, and perhaps a first one for observations; a
            solution or its `q`; a learner; a function of one observation; or a DQN over joint actions. Or a team's
            policies: an SB3 model, a result of `train`, a file or a mapping. Or several teams: a list or a `Playbook`.
        game: a simultaneous game or its id, or any PettingZoo parallel environment with discrete actions.
        agent: whom it plays.
        memory: m, the plays to draw from. It is at least K(N + 2) for N agents, which is its default.
        sample: K, the plays that are drawn for each decision; by default 8.
        tolerance: how far below the best a joint action still counts as optimal, or a function that says so. By
            default it is rounding error for arrays and exact solutions. Otherwise it is 0.01% of the best value, but
            at most 2% of that value's lead over the mean.
        exploration: act at random with this probability times visits^(-1/N), which is GLIE.
        temperature: Boltzmann exploration. The agent draws a joint action by its value, at this temperature over
            log(1 + visits), and plays its part of that if it is not optimal.
        rule: what to do when no reply is optimal. "extended" replies by the true values, and "paper" plays its part of
            an optimal joint action all the same.
        probe: under the extended rule, it still does the latter with this probability times visits^(-1/2).
        seed: for its own generator. Teammates differ even if they are given the same one.

    Raises:
        ValueError: the values do not fit the game, the game takes turns, or a setting is out of range.
        RuntimeError: from `predict`, if it keeps acting without being told the joint actions.

    Example:
        >>> agent = BAP([[10, 0], [0, 10]], "Coordination", "player_0", seed=0)
        >>> for _ in range(8):
        ...     agent.observe(0, {"player_0": 0, "player_1": 1})
        >>> int(agent.predict(0)[0])
        1
    """

    def __init__(
        self,
        values: ValuesLike,
        game: Setting,
        agent: str,
        *,
        memory: int | None = None,
        sample: int | None = None,
        tolerance: float | Callable[[], float] | None = None,
        exploration: float = 0.0,
        temperature: float = 0.0,
        rule: Rule = "extended",
        probe: float = PROBE,
        seed: int | None = None,
    ) -> None:
        super().__init__(values, game, agent)
        perception, factor = self.perception, len(self.perception.agents) + 2
        if sample is None:
            sample = 8 if memory is None else max(1, min(8, check_integer("memory", memory, 1) // factor))
        self.sample = check_integer("sample (K)", sample, 1, 10_000)
        self.memory = check_integer("memory (m)", self.sample * factor if memory is None else memory, 1, 1_000_000)
        if self.memory < self.sample * factor:
            raise ValueError(
                f"memory must be at least K(N + 2) = {self.sample} × {factor} = {self.sample * factor}, not {memory}"
            )
        self.tolerance = (
            tolerance if tolerance is None or callable(tolerance) else check_number("tolerance", tolerance, 0)
        )
        self.exploration = check_number("exploration", exploration, 0)
        self.temperature = check_number("temperature", temperature, 0)
        self.rule, self.probe = check_choice("rule", rule, RULES), check_number("probe", probe, 0)
        moves = self.values.moves
        self._decider = Decider(
            perception.seat,
            self.sample,
            RULES[rule],
            probe=float(probe),
            exploration=float(exploration),
            temperature=float(temperature),
            parts=moves.actions,
            frequencies=np.zeros((len(perception.agents), max(moves.action_counts))),
            scores=np.zeros(moves.action_counts[perception.seat]),
            legal=np.zeros(moves.action_counts[perception.seat], bool),
            weights=np.zeros(moves.count),
            rng=np.zeros(1, np.uint64),
        )
        self.reseed(seed)._clear()

    def reseed(self, seed: int | None) -> Self:
        self._decider.rng[:] = streams(seed, self.perception.seat + 1)[-1]  # teammates differ even if given one seed
        return self

    def _clear(self) -> None:
        self.history = self._new_history()
        self.values.resume(np.full(1, -1))

    def _new_history(self) -> History:
        return History(self.memory, norm=1, exact=True)

    def _points(self, batch: Any) -> Array:
        points = self.values.points(batch)
        return self._placed(self.perception.features(batch).astype(float, order="C")) if points is None else points

    def _placed(self, features: Array) -> Array:
        return features

    def _row_count(self) -> int:
        return len(self.history.sizes)

    def _rows(self, count: int) -> Array:
        """A frozen agent lends its histories round a larger batch."""
        known = len(self.history.sizes)
        if count > known and not self.frozen:
            self.history.widen(count)
        return np.arange(count) % known if count > known and self.frozen else np.arange(count)

    def _choose(self, batch: Any) -> Array:
        rows, chosen = self._rows(len(batch)), np.empty(len(batch), np.int64)
        self._decide(batch, rows, self.frozen, chosen)
        return self.values.actions(batch, rows, chosen, self._decider.rng, self.frozen)

    def _probabilities(self, batch: Any, rows: Array) -> Array:
        flags = self._decide(batch, rows, True, np.empty(0, np.int64))
        return self.values.probabilities(batch, flags / flags.sum(1, keepdims=True))

    def _decide(self, batch: Any, rows: Array, is_frozen: bool, chosen: Array) -> Array:
        """(n, choices) flags on those that are equally good. Unless `chosen` is empty, it gets one of each row's."""
        stage, near = self.values.stage(batch, rows), self.history.nearest(rows, self._points(batch))
        margin = check_number("tolerance", self.tolerance(), 0) if callable(self.tolerance) else self.tolerance or 0.0
        is_approximate = self.tolerance is None and not self.values.is_exact
        flags, plays = np.empty((len(rows), len(self._decider.scores)), bool), self.history.forest.plays
        if not decide(self._decider, stage, margin, is_approximate, plays, near, is_frozen, flags, chosen):
            first = stage.values[~np.isfinite(stage.values).all(1)][0]
            raise ValueError(f"{self.agent}'s values hold NaN or an infinity: {first}")
        return flags

    def _record(self, rows: Array, batch: Any, joints: Array) -> None:
        points = self._points(batch)
        if not np.isfinite(points).all():
            raise ValueError(f"{self.agent}'s observation holds NaN or an infinity")
        self._rows(rows[-1] + 1)
        self.history.add(rows, points, self.values.plays(batch, rows, joints))

    def _settings(self) -> dict[str, Any]:
        names = "memory", "sample", "tolerance", "exploration", "temperature", "rule", "probe"
        return {name: getattr(self, name) for name in names}

    def _setting(self) -> dict[str, Any]:
        spec = self.perception.spec
        return {
            "agents": list(map(str, self.perception.agents)),
            "actions": list(self.perception.counts),
            "game": spec and spec.name,
        }

    def _stage(self) -> list[Any]:
        """What its plays mean."""
        return [self.values.kind, *self.values.moves.action_counts]

    def save(self, path: FilePath) -> None:
        """Write the conventions, the settings and the generator, without pickle. Values and functions stay out."""
        settings = self._settings()
        header = {
            "kind": type(self).__name__,
            "seat": self.perception.seat,
            "setting": self._setting(),
            "settings": {name: value for name, value in settings.items() if not callable(value)},
            "functions": [name for name, value in settings.items() if callable(value)],
            "frozen": self.frozen,
            "rows": len(self.history.sizes),
            "stage": self._stage(),
        }
        points, plays = self.history.contents()
        write_archive(path, FORMAT, header, {"points": points, "plays": plays, "dice": self._decider.rng})

    @classmethod
    def load(cls, path: FilePath, values: ValuesLike, game: Setting, **functions: Any) -> Self:
        """Read what `save` wrote. Give again the values, the game, and any settings that were functions."""
        header, arrays = read_archive(path, FORMAT)
        try:
            if header["kind"] != cls.__name__:
                raise ValueError(f"it was saved by {header['kind']}")
            if missing := set(header["functions"]) - set(functions):
                raise ValueError(f"its {', '.join(missing)} was a function, which must be given again")
            settings = header["settings"] | functions
            if header["version"] == 1 and cls.__name__ != "AdaptivePlay":
                settings = {"probe": 1.0} | settings
            agent = cls(values, game, setting_of(game).agents[header["seat"]], **settings)
            if (saved := header.get("stage", ["values", *agent.perception.counts])) != agent._stage():
                _check_stage(saved, agent._stage())
            if header["setting"] != agent._setting():
                raise ValueError(f"it was saved for {header['setting']}")
            agent._restore(
                arrays["points"].astype(float),
                arrays["plays"].astype(np.int64, casting="safe"),
                check_integer("rows", header["rows"], 1),
            )
            agent._decider.rng[:] = arrays["dice"].astype(np.uint64, casting="safe")  # the format's name for it
            agent.frozen = bool(header["frozen"])
        except DAMAGE_ERRORS as error:
            raise PolicyError(f"{path} cannot be loaded as a {cls.__name__}: {error}") from error
        return agent

    def _restore(self, points: Array, plays: Array, rows: int) -> None:
        fasp.limits.check("entries", 4 * rows * self.memory * (points.shape[1] + 4), "its histories need {} entries")
        repeats = np.unique(np.column_stack([points, plays[:, ROW]]) + 0.0, axis=0, return_counts=True)[1]
        in_range = (
            (plays >= 0).all()
            and (plays[:, [JOINT, ROW]] < (self.values.moves.count + (self.values.kind == "policies"), rows)).all()
            and plays[:, VISITS].all()
        )
        if not (
            plays.shape == (len(points), 4)
            and in_range
            and np.isfinite(points).all()
            and repeats.max(initial=0) <= self.memory
        ):
            raise ValueError("its history is damaged")
        spec = self.perception.spec
        if (
            spec
            and len(points)
            and self._points(np.zeros((1, spec.feature_widths[self.perception.seat]))).size != points.shape[1]
        ):
            raise ValueError("its history is of other observations")
        self.history.rebuild(np.ascontiguousarray(points), np.ascontiguousarray(plays), rows)
        self.history.time = int(plays[:, TIME].max(initial=0))
        latest, ordered = np.full(rows, -1), plays[plays[:, TIME].argsort()]
        latest[ordered[:, ROW]] = ordered[:, JOINT]
        self.values.resume(latest)


def _check_stage(saved: list[Any], given: list[Any]) -> None:
    """Plays that were kept beside plain values mean the same beside those of a policy."""
    if saved != ["values", *given[1:]] or given[0] != "policies":
        raise ValueError(f"it wrapped {saved[0]} with {saved[1:]} choices, and is given {given[0]} with {given[1:]}")


class ABAP(BAP):
    """Approximate BAP, for continuous observations: BAP over the m nearest plays, the most recent on a tie.

    Args:
        values: joint-action values: an array with an axis for each agent, and perhaps a first one for observations; a
            solution or its `q`; a learner; a function of one observation; or a DQN over joint actions. Or a team's
            policies: an SB3 model, a result of `train`, a file or a mapping. Or several teams: a list or a `Playbook`.
        game: a simultaneous game or its id, or any PettingZoo parallel environment with discrete actions.
        agent: whom it plays.
        norm: p of a p-norm, `math.inf` included; or a function from rows of differences to their lengths, which
            makes each decision scan the whole history.
        embed: a function from (n, width) features to the points between which distance is measured.
        capacity: the most plays to keep in each history.
        memory: m, the plays to draw from. It is at least K(N + 2) for N agents, which is its default.
        sample: K, the plays that are drawn for each decision; by default 8.
        tolerance: how far below the best a joint action still counts as optimal, or a function that says so. By
            default it is rounding error for arrays and exact solutions. Otherwise it is 0.01% of the best value, but
            at most 2% of that value's lead over the mean.
        exploration: act at random with this probability times visits^(-1/N), which is GLIE.
        temperature: Boltzmann exploration. The agent draws a joint action by its value, at this temperature over
            log(1 + visits), and plays its part of that if it is not optimal.
        rule: what to do when no reply is optimal. "extended" replies by the true values, and "paper" plays its part of
            an optimal joint action all the same.
        probe: under the extended rule, it still does the latter with this probability times visits^(-1/2).
        seed: for its own generator. Teammates differ even if they are given the same one.

    Raises:
        ValueError: the values do not fit the game, the game takes turns, or a setting is out of range.
        RuntimeError: from `predict`, if it keeps acting without being told the joint actions.

    Example:
        >>> game = fasp.game("NavigationCorridor")
        >>> team = Team(ABAP(fasp.solve(game), game, agent, seed=0) for agent in game.agents)
        >>> bool(team.practise(200, seed=0).sum() > 0)
        True
    """

    def __init__(
        self,
        values: ValuesLike,
        game: Setting,
        agent: str,
        *,
        norm: float | Callable[[Array], Array] = 2,
        embed: Callable[[Array], Array] | None = None,
        capacity: int | None = None,
        memory: int | None = None,
        sample: int | None = None,
        tolerance: float | Callable[[], float] | None = None,
        exploration: float = 0.0,
        temperature: float = 0.0,
        rule: Rule = "extended",
        probe: float = PROBE,
        seed: int | None = None,
    ) -> None:
        self.norm = norm if callable(norm) or norm == np.inf else check_number("norm", norm, 1, 64)
        self.embed, self.capacity = embed, capacity
        super().__init__(
            values,
            game,
            agent,
            memory=memory,
            sample=sample,
            tolerance=tolerance,
            exploration=exploration,
            temperature=temperature,
            rule=rule,
            probe=probe,
            seed=seed,
        )

    def _new_history(self) -> History:
        capacity = None if self.capacity is None else check_integer("capacity", self.capacity, self.memory)
        return History(self.memory, self.norm, capacity=capacity)

    def _placed(self, features: Array) -> Array:
        if self.embed is None:
            return features
        return np.array(self.embed(features), float, order="C").reshape(len(features), -1)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"norm": self.norm, "embed": self.embed, "capacity": self.capacity}
