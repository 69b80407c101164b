"""Coordinating without values: the agents settle on which of several teams to follow."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

import fasp_envs as fasp
from fasp_agents.coordination.decision import Stage
from fasp_agents.coordination.perception import Perception, environment_of
from fasp_agents.coordination.players import Player, player
from fasp_agents.coordination.values import Values
from fasp_envs import PolicyLike
from fasp_envs.toolkit.basics import Array, check_integer, progress
from fasp_envs.toolkit.games import Episodes, Moves, Setting, setting_of
from fasp_envs.toolkit.kernels import kernel, pick

NEIGHBOURS = 8
DOUBT = 0.1  # the share of a teammate's actions that are taken to be noise
CONVINCING = 10.0  # the log-likelihood ratio at which a teammate is believed to follow another team
LONGEST_SPELL = 50  # steps of a rehearsal with one mix of teams


class _Outlook(NamedTuple):
    """What each team would have each agent do, near the observations that one agent had in the rehearsal."""

    tree: KDTree
    scales: Array
    probabilities: Array  # (observations, agents, teams, most actions)

    def likelihoods(self, features: Array, actions: Array) -> Array:
        """(n, agents, teams), of (n, agents) actions."""
        gaps, near = self.tree.query(features / self.scales, range(1, min(NEIGHBOURS, self.tree.n) + 1))
        weights = 1 / (gaps**2 + 1e-12)  # an observation that was met decides alone
        chances = self.probabilities[near[:, :, None], np.arange(actions.shape[1]), :, actions[:, None]]
        return np.asarray(np.einsum("nk,nkat->nat", weights / weights.sum(1, keepdims=True), chances))


class Playbook:
    """Several teams that were trained apart. Given to `BAP` or `ABAP`, the optimal set is what they would play.

    The agent follows the first team, for as long as its teammates seem to. It cannot see their observations, so the
    teams first rehearse in mixed company. A teammate's action is then compared with what each team would have had it
    do at the rehearsal's nearest observations.

    Args:
        teams: each is a policy without memory for every agent, such as an SB3 model or a result of `train`.
        game: a simultaneous game or its id, or any PettingZoo parallel environment with discrete actions.
        steps: of the rehearsal, which one team alone does not need. It uses a copy of the environment, if it can.
        seed: for the rehearsal.

    Raises:
        PolicyError: a team lacks an agent, has memory, or sees more than an agent does.

    Example:
        >>> from fasp_agents import BAP, Team
        >>> left, right = ({"player_0": [row], "player_1": [row]} for row in ([1, 0], [0, 1]))
        >>> book = Playbook([left, right], "Coordination", steps=10)
        >>> team = Team(BAP(book.led_by(seat), "Coordination", f"player_{seat}", seed=0) for seat in (0, 1))
        >>> team.practise(500, seed=0)[[0, -1]]
        array([ 0., 10.])
    """

    def __init__(self, teams: Sequence[PolicyLike], game: Setting, *, steps: int = 5000, seed: int = 0) -> None:
        self.teams, self.setting = list(teams), setting_of(game)
        self.own = 0
        size, steps = check_integer("the number of teams", len(self.teams), 1), check_integer("steps", steps, 1)
        perceptions = [Perception(game, agent) for agent in self.setting.agents]
        fasp.limits.check("rule_states", size ** len(perceptions), "the agents can follow the teams in {} ways")
        entries = steps * size * len(perceptions) ** 2 * max(perceptions[0].counts)
        fasp.limits.check("entries", entries * (size > 1), "the rehearsal needs {} entries")
        self.outlooks = _rehearse(self.teams, perceptions, steps, seed) if size > 1 else []

    def led_by(self, team: int) -> Playbook:
        """The same teams and rehearsal, for an agent that begins by following this one."""
        book = copy.copy(self)
        book.own = check_integer("team", team, 0, len(self.teams) - 1)
        return book


def _rehearse(teams: Sequence[Any], perceptions: Sequence[Perception], steps: int, seed: int) -> list[_Outlook]:
    players = [[player(team, perception) for team in teams] for perception in perceptions]
    seen = _observations(players, perceptions, steps, np.random.default_rng(seed))
    probabilities = np.zeros((steps, len(players), len(teams), max(perceptions[0].counts)))
    batches = []
    for seat, perception in enumerate(perceptions):
        present = np.array([step for step, own in enumerate(seen) if perception.agent in own], int)
        batches.append((present, batch := perception.gather([seen[step][perception.agent] for step in present])))
        for number, own in enumerate(players[seat] if len(present) else ()):
            probabilities[present, seat, number, : perception.counts[seat]] = own(batch)
    outlooks = []
    for perception, (present, batch) in zip(perceptions, batches):
        if not len(present):
            raise ValueError(f"{perception.agent} never played in the rehearsal; give it more steps")
        points, which, counts = np.unique(perception.features(batch), False, True, True, axis=0)
        np.add.at(totals := np.zeros((len(points), *probabilities.shape[1:])), which, probabilities[present])
        scales = np.where(np.ptp(points, axis=0) > 0, points.std(0), 1)
        outlooks.append(_Outlook(KDTree(points / scales), scales, totals / counts[:, None, None, None]))
    return outlooks


def _observations(
    players: Sequence[Sequence[Player]], perceptions: Sequence[Perception], steps: int, generator: np.random.Generator
) -> list[dict[str, Any]]:
    """Those of each step, while each agent follows a team that is drawn for it."""
    env = environment_of(perceptions[0])
    with contextlib.suppress(Exception):  # whatever keeps it from being copied
        env = copy.deepcopy(env)
    play, seen, is_over = Episodes(env, int(generator.integers(2**31))), [], True
    with progress("Rehearsing the teams") as report:
        for step in range(steps):
            report(step, steps)
            if is_over or not step % LONGEST_SPELL:
                followed = [own[int(generator.integers(len(own)))] for own in players]
            seen.append(copy.deepcopy(play.observations))
            actions = {}
            for perception, own in zip(perceptions, followed):
                if perception.agent in play.observations:
                    row = own(perception.batch(play.observations[perception.agent])[0])[0]
                    actions[perception.agent] = perception.first + int(generator.choice(len(row), p=row))
            is_over = play.step(actions).is_last
    return seen


class TeamChoice(Values):
    """The stage game in which an agent's choice is the team to follow, and only unanimity is optimal.

    A play is the team that the agent followed, and those that it believes its teammates to follow. It has one
    convention for all observations.
    """

    kind = "teams"

    def __init__(self, book: Playbook, perception: Perception) -> None:
        if _identity(book.setting) != _identity(perception.setting):
            raise ValueError(f"this playbook is for another game than {perception.setting.name}, or for other options")
        self.perception, self.is_exact, self._own, agents = perception, True, book.own, len(perception.agents)
        self._players = [player(team, perception) for team in book.teams]
        self._outlook = book.outlooks[perception.seat] if book.outlooks else None
        self.moves = Moves((len(book.teams),) * agents, turn_taking=False)
        self._mine = self.moves.actions[:, perception.seat]
        allies = (self.moves.actions == self._mine[:, None]).sum(1)
        self._is_unanimous, self._values = allies == agents, allies + 1.0 * (allies == agents)
        self.resume(np.full(1, -1))

    def __call__(self, batch: Any) -> Array:
        raise ValueError("this agent needs joint-action values, and these policies have none; use BAP or ABAP")

    def resume(self, plays: Array) -> None:
        self._followed = np.where(plays[:, None] < 0, self._own, self.moves.actions[plays])  # (rows, agents)
        self._evidence = np.zeros((*self._followed.shape, len(self._players)))  # for each team, against the believed

    def _widen(self, rows: Array) -> None:
        """New rows begin as copies of the first."""
        if (more := rows.max() + 1 - len(self._followed)) > 0:
            sources = np.pad(np.arange(len(self._followed)), (0, more))
            self._followed, self._evidence = self._followed[sources], self._evidence[sources]

    def stage(self, batch: Any, rows: Array) -> Stage:
        """Short of unanimity, the agent joins the most teammates, and on a tie it stays."""
        self._widen(rows)
        stays = (self._mine == self._followed[rows, self.perception.seat, None]) & ~self._is_unanimous
        favourites = np.full(len(rows), self._own * self.moves.offsets.sum())
        return Stage(self._values + stays / 2, np.ones(stays.shape, bool), favourites)

    def points(self, batch: Any) -> Array:
        return np.zeros((len(batch), 1))

    def actions(self, batch: Any, rows: Array, chosen: Array, rng: Array, is_frozen: bool) -> Array:
        if not is_frozen:
            self._followed[rows, self.perception.seat] = chosen
        _draw(rng, self.probabilities(batch, np.eye(len(self._players))[chosen]), actions := np.empty_like(chosen))
        return actions

    def probabilities(self, batch: Any, weights: Array) -> Array:
        used = np.flatnonzero(weights.any(0))
        return np.asarray(sum(weights[:, team, None] * self._players[team](batch) for team in used))

    def plays(self, batch: Any, rows: Array, joints: Array) -> Array:
        """Page's cumulative sums tell when a teammate has changed its team."""
        self._widen(rows)
        if self._outlook is not None:
            perception, believed = self.perception, self._followed[rows]
            chances = self._outlook.likelihoods(perception.features(batch), perception.moves.actions[joints])
            scores = np.log((1 - DOUBT) * chances + DOUBT / np.array(perception.counts)[:, None])
            evidence = np.maximum(self._evidence[rows] + scores - np.take_along_axis(scores, believed[..., None], 2), 0)
            evidence[:, perception.seat] = 0
            has_changed = evidence.max(2) > CONVINCING
            self._followed[rows] = np.where(has_changed, evidence.argmax(2), believed)
            self._evidence[rows] = evidence * ~has_changed[..., None]
        return self.moves.index(self._followed[rows])

    def __deepcopy__(self, memo: Any) -> TeamChoice:
        twin = copy.copy(self)
        twin._followed, twin._evidence = self._followed.copy(), self._evidence.copy()
        return twin


def _identity(setting: Any) -> Any:
    return setting.agents, setting.action_counts, getattr(setting, "identity", None) or setting.spaces


@kernel
def _draw(rng: Array, probabilities: Array, out: Array) -> None:
    for row in range(len(out)):
        out[row] = pick(rng, probabilities[row])
