"""SB3 baselines, in five arrangements of learners and seats."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common import logger
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

import fasp_envs as fasp
from fasp_agents.extras import require
from fasp_agents.sb3.anchor import AnchoredPolicy
from fasp_agents.sb3.callbacks import EachRollout, ExactGrade, WeightAverage, apply_schedules, sharpen
from fasp_agents.sb3.settings import settings_for, with_overrides
from fasp_agents.sb3.vec_env import AfterEachStep, FaspVecEnv, learners, make_vec_env, own_turns, stacked
from fasp_envs import Game, GameLike, PolicyLike
from fasp_envs.toolkit.basics import FilePath, Generators, check_choice, check_integer, write_atomically
from fasp_envs.toolkit.games import Frozen, spec_of

ALGORITHMS = {"ppo": "PPO", "a2c": "A2C", "dqn": "DQN", "maskable-ppo": "MaskablePPO", "recurrent-ppo": "RecurrentPPO"}
MODES = ("shared", "separate", "central", "fixed", "pool")
OPTIONAL_SETTINGS = ("max_cycles", "anchor", "frames")

MOST_FRAMES = 1000

Watcher = Callable[[float, Mapping[str, Any]], None]


@dataclass
class Trained:
    """The result of `train`.

    Attributes:
        game: what it trained on.
        models: the SB3 model of each agent that learned. The mapping serves wherever policies are taken.
        about: the algorithm, mode, seed, steps and settings, which are saved with it.

    Example:
        >>> [path.name for path in train("a2c", "Climbing", steps=1).save("team.npz")]
        ['team.npz', 'team.sb3.zip']
    """

    game: Game
    models: dict[str, Any]
    about: dict[str, Any]

    @property
    def policies(self) -> dict[str, Any]:
        """The `models`, so that this result itself serves wherever policies are taken."""
        return self.models

    def save(self, path: FilePath) -> list[Path]:
        """Write a policy file, and beside it an SB3 archive for each model. Returns their paths."""
        paths = [Path(path)]
        fasp.save_policy(path, self.game, self.models, **self.about)
        distinct = {id(model): agent for agent, model in self.models.items()}.values()
        for agent in distinct:
            suffix = f".{self.game.agents.index(agent)}" * (len(distinct) > 1) + ".sb3.zip"
            paths.append(paths[0].with_name(paths[0].stem + suffix))
            self.models[agent].save(content := io.BytesIO())
            write_atomically(paths[-1], content.getvalue())
        return paths


def load_archive(path: FilePath) -> Any:
    """Open an SB3 archive, whatever its algorithm. This runs any code that the archive holds.

    Args:
        path: the archive.

    Returns:
        The model, on the CPU.

    Example:
        >>> _, archive = train("a2c", "Climbing", steps=1).save("team.npz")
        >>> type(load_archive(archive)).__name__
        'A2C'
    """
    data = load_from_zip_file(Path(path), device="cpu")[0] or {}
    names = " ".join(kind.__name__ for kind in data["policy_class"].__mro__)
    by_policy = {"Maskable": "MaskablePPO", "Recurrent": "RecurrentPPO", "QRDQN": "QRDQN", "DQN": "DQN", "ARS": "ARS"}
    by_setting = {"clip_range": "PPO", "cg_max_steps": "TRPO"}
    found = [
        *(by_policy[mark] for mark in by_policy if mark in names),
        *(by_setting[n] for n in by_setting if n in data),
    ]
    with _contained():
        return _algorithm([*found, "A2C"][0]).load(path, device="cpu")


def _algorithm(name: str) -> Any:
    """sb3-contrib is imported only for one of its own."""
    if hasattr(stable_baselines3, name):
        return getattr(stable_baselines3, name)
    require("sb3", "sb3_contrib")
    return getattr(importlib.import_module("sb3_contrib"), name)


def train(
    algorithm: str,
    game: GameLike,
    *,
    mode: str = "shared",
    seat: str | None = None,
    others: PolicyLike = "random",
    seed: int = 0,
    log: FilePath | None = None,
    watch: Watcher | None = None,
    **overrides: Any,
) -> Trained:
    """Train an SB3 baseline with the settings in `defaults.toml`.

    Args:
        algorithm: "ppo", "a2c", "dqn", "maskable-ppo" or "recurrent-ppo". Where masks give the legal actions,
            "ppo" keeps to them.
        game: a game, an id or a model file.
        mode: "shared" (one network in every seat), "separate" (one for each agent), "central" (one controller),
            "fixed" (`seat` against `others`) or "pool" (one network against its past versions).
        seat: who learns, in the mode "fixed".
        others: the opponents in the mode "fixed". In any mode, a mapping takes those agents out of training.
        seed: fixes the run. The global generators are put back afterwards.
        log: a folder for TensorBoard and CSV logs, with exact grades.
        watch: `watch(progress, models)` is called before each rollout, with a progress from 0 to 1.
        **overrides: any setting of that file, such as `steps` or `frames`, or of the algorithm's constructor.

    Returns:
        A `Trained`, whose `.models` serve wherever policies are taken.

    Raises:
        ValueError: a setting is unknown, or the mode does not suit the game.

    Example:
        >>> trained = train("ppo", "KuhnPoker", steps=5000)
        >>> fasp.exploitability(trained.game, trained.models).exact
        True
    """
    game = fasp.game(game)
    is_masked = check_choice("algorithm", algorithm, ALGORITHMS) == "ppo" and spec_of(game).redraws_masked
    kind = _algorithm(ALGORITHMS["maskable-ppo" if is_masked else algorithm])
    if mode != "fixed" and (seat is not None or not (isinstance(others, Mapping) or others == "random")):
        raise ValueError("seat and a single policy for others need mode='fixed'")
    settings = settings_for(algorithm, game)
    accepted = set(inspect.signature(kind).parameters) - {
        "policy",
        "env",
        "seed",
        "ent_coef",
        "policy_kwargs",
        "tensorboard_log",
        "_init_setup_model",
    }
    for name in overrides:
        check_choice("setting", name, sorted({*settings, *accepted, *OPTIONAL_SETTINGS}))
    settings = with_overrides(settings, overrides, algorithm, mode)
    run = _Run(game, check_choice("mode", mode, MODES), others, settings, watch, "memory" in settings)
    agents = [seat or game.agents[0]] if mode == "fixed" else learners(game, others)
    groups = [[agent] for agent in agents] if mode == "separate" else [agents]
    with _contained():
        for number, group in enumerate(groups):
            model = kind(
                _anchored_policy(is_masked)
                if "anchor" in settings
                else "MlpLstmPolicy"
                if "memory" in settings
                else "MlpPolicy",
                run.environment(group),
                seed=int(np.random.SeedSequence([check_integer("seed", seed, 0), number]).generate_state(1)[0] // 2),
                policy_kwargs={"net_arch": list(settings["network"]), "activation_fn": torch.nn.ReLU}
                | ({"lstm_hidden_size": settings["memory"]} if "memory" in settings else {}),
                **{"gamma": run.gamma, "device": "cpu"} | {name: settings[name] for name in accepted & set(settings)},
            )
            folder = None if log is None else str(Path(log) / (group[0] if len(groups) > 1 else ""))
            formats = [*["tensorboard", "csv"] * bool(folder), *["stdout"] * bool(settings.get("verbose"))]
            model.set_logger(logger.configure(folder, formats) if formats else logger.Logger(None, []))
            sharpen(model.policy, settings["sharpness"])
            model.reward_unit = run.reward_unit  # what its critic counts in
            run.models |= dict.fromkeys(group, model)
        run.learn(groups, graded=log is not None)
    steps = sum(run.models[group[0]].num_timesteps for group in groups)
    about = {"algorithm": algorithm, "mode": mode, "seed": seed, "steps": steps, "settings": settings}
    return Trained(game, run.models, about)


def _anchored_policy(is_masked: bool) -> Any:
    return (
        importlib.import_module("fasp_agents.sb3.masked_anchor").MaskedAnchoredPolicy if is_masked else AnchoredPolicy
    )


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    """SB3 seeds the global generators; put them back. Networks this small run fastest on one thread."""
    threads, generators = torch.get_num_threads(), Generators()
    torch.set_num_threads(1)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")  # slots need not divide evenly
            yield
    finally:
        torch.set_num_threads(threads)
        generators.restore()


class _Run:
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
        if self.watch:
            self.watch(progress, self.models)

    def _refresh_pool(self, model: Any) -> None:
        network = model.policy_class(**model.policy._get_constructor_parameters())
        network.load_state_dict(model.policy.state_dict())
        network.observation_space = model.observation_space
        self.pool = [*self.pool, fasp.policy(network, normalizer=False)][-self.settings["pool_size"] :]
        for view in model.env.unwrapped.views:
            view.set_others(Frozen(fasp.mixture(self.pool)))
