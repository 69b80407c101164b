"""SB3 baselines, in five arrangements of learners and seats."""

import contextlib
import importlib
import io
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common import logger
from stable_baselines3.common.save_util import load_from_zip_file

import fasp_envs as fasp
from fasp_agents.extras import require
from fasp_agents.sb3.anchor import AnchoredPolicy
from fasp_agents.sb3.callbacks import sharpen
from fasp_agents.sb3.run import Run, Watcher
from fasp_agents.sb3.settings import settings_for, with_overrides
from fasp_agents.sb3.shortcuts import take_shortcuts
from fasp_agents.sb3.vec_env import learners
from fasp_envs import Game, GameLike, PolicyLike
from fasp_envs.toolkit.basics import FilePath, Generators, check_choice, check_integer, signature_of, write_atomically
from fasp_envs.toolkit.games import spec_of

ALGORITHMS = {"ppo": "PPO", "a2c": "A2C", "dqn": "DQN", "maskable-ppo": "MaskablePPO", "recurrent-ppo": "RecurrentPPO"}
MODES = ("shared", "separate", "central", "fixed", "pool")
OPTIONAL_SETTINGS = ("max_cycles", "anchor", "frames", "exploring_starts")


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
    accepted = set(signature_of(kind).parameters) - {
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
    run = Run(game, check_choice("mode", mode, MODES), others, settings, watch, "memory" in settings)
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
            take_shortcuts(model)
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
