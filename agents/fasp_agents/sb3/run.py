"""One run of training: its environments, its schedules, and the turns that its learners take."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import stable_baselines3
from stable_baselines3.common import logger
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

import fasp_envs as fasp
from fasp_agents.sb3.callbacks import EachRollout, ExactGrade, WeightAverage, apply_schedules
from fasp_agents.sb3.vec_env import AfterEachStep, FaspVecEnv, make_vec_env, own_turns, stacked
from fasp_envs import Game, PolicyLike
from fasp_envs.toolkit.basics import check_integer
from fasp_envs.toolkit.games import Frozen, exploring_starts, spec_of

Watcher = Callable[[float, Mapping[str, Any]], None]


MOST_FRAMES = 1000


class Run:
    def __init__(
        self,
        game: Game,
        mode: str,
        others: PolicyLike,
        settings: dict[str, Any],
        watch: Watcher | None,
        is_recurrent: bool,
    ) -> None:
        self.game, self.mode, self.others, self.settings, self.watch = game, mode, others, settings, watch
        self.models: dict[str, Any] = {}
        self.averages: dict[int, WeightAverage] = {}
        self.pool: list[Any] = []
        self.steps, self.phase = check_integer("steps", settings["steps"], 1), 0
        self.spec = spec = spec_of(game)
        self.reward_unit = float(abs(spec.reward_table).max()) or 1.0  # so that one set of defaults suits any scale
        # SB3 discounts once for each decision, which with turns is about one round.
        self.frames = check_integer("frames", settings.get("frames", 1), 1, MOST_FRAMES)
        # A memory must not take in other agents' turns, so each seat then has games of its own against the network.
        self.plays_itself = mode == "shared" and spec.turn_taking and (is_recurrent or self.frames > 1)
        is_one_seat = mode in ("fixed", "separate") or self.plays_itself
        self.gamma = game.discount ** (len(game.agents) if spec.turn_taking and is_one_seat else 1)

    def environment(self, agents: Sequence[str]) -> VecEnv:
        game, slots = self.game, check_integer("slots", self.settings["slots"], 1)
        options: dict[str, Any] = {"max_cycles": self.settings.get("max_cycles", game.max_cycles)}
        games = max(1, slots // len(agents))
        if self.mode == "pool":
            if len(self.spec.sides) < 2 or len(agents) < len(game.agents):
                raise ValueError("a pool needs a game with opposing sides, all of which learn")
            sides = map(self.spec.names, self.spec.sides)
            env: VecEnv = VecMonitor(
                FaspVecEnv(*(fasp.batch_env(game, games, seats=side, **options) for side in sides))
            )
        elif self.plays_itself:
            env = VecMonitor(FaspVecEnv(*(own_turns(game, games, agent, **options) for agent in agents)))
        elif self.mode == "shared":
            env = make_vec_env(game, games, seat="shared", others=self.others, **options)
        else:
            others = "random" if self.mode == "separate" else self.others
            env = make_vec_env(game, slots, seat=list(agents), others=others, **options)
        env = env if self.reward_unit == 1 else AfterEachStep(env, unit=self.reward_unit)
        return env if self.frames == 1 else stacked(env, self.frames)

    def learn(self, groups: Sequence[Sequence[str]], graded: bool) -> None:
        """Separate learners take short turns, each among the others as they then are."""
        models = [self.models[group[0]] for group in groups]
        fixed = self.others if isinstance(self.others, Mapping) else {}
        for view in models[0].env.unwrapped.views if self.plays_itself and len(self.game.agents) > 1 else ():
            view.set_others({**fixed, **self.models})
        turns = self.settings["phases"] if len(groups) > 1 else 1
        graders = [ExactGrade(self.game, self.steps // len(groups) // 20, self.others, self.models) for _ in groups]
        for turn in range(1, turns + 1):
            for model, grader in zip(models, graders):
                if (due := math.ceil(self.steps / len(groups) * turn / turns) - model.num_timesteps) > 0:
                    if len(groups) > 1:
                        model.env.unwrapped.views[0].set_others(Frozen({**fixed, **self.models}))
                    callbacks = [EachRollout(partial(self._before_rollout, models)), *[grader] * graded]
                    model.learn(due, callbacks, reset_num_timesteps=turn == 1, log_interval=self._log_interval(model))
        for model in models:
            if id(model) in self.averages:
                self.averages[id(model)].write(model.policy)
        for model, grader in zip(models, graders):
            if graded and self.averages:  # the log ends with the grade of what is returned
                grader.on_training_end()
            model.logger.close()
            model.set_logger(logger.Logger(None, []))

    def _log_interval(self, model: Any) -> int:
        return model.n_envs if isinstance(model, stable_baselines3.DQN) else 1

    def _before_rollout(self, models: Sequence[Any], model: Any) -> None:
        settings, progress = self.settings, min(sum(own.num_timesteps for own in models) / self.steps, 1)
        apply_schedules(model, settings, progress)
        if "anchor" in settings:
            model.policy.pull, rate = settings["anchor"]
            model.policy.trail(rate)
        if progress > settings["average_from"]:
            self.averages.setdefault(id(model), WeightAverage()).add(model.policy)
        if self.mode == "pool" and progress * settings["phases"] >= self.phase:
            self.phase += 1
            self._refresh_pool(model)
        if share := settings.get("exploring_starts"):
            model._last_obs = exploring_starts(model.env.unwrapped.views[0], share).reshape(model._last_obs.shape)
        if self.watch:
            self.watch(progress, self.models)

    def _refresh_pool(self, model: Any) -> None:
        network = model.policy_class(**model.policy._get_constructor_parameters())
        network.load_state_dict(model.policy.state_dict())
        network.observation_space = model.observation_space
        self.pool = [*self.pool, fasp.policy(network, normalizer=False)][-self.settings["pool_size"] :]
        for view in model.env.unwrapped.views:
            view.set_others(Frozen(fasp.mixture(self.pool)))
