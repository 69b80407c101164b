"""Finding what lies between a trained model and the game. Anything that may change what it sees is reported."""

import copy
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

LIBRARIES = ("stable_baselines3.", "sb3_contrib.", "gymnasium.", "pettingzoo.", "supersuit.", "fasp_agents.")
HARMLESS = {
    *("DummyVecEnv", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "Monitor", "ActionMasker", "AfterEachStep"),
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
    *("NormalizeReward", "TransformReward", "ClipReward", "_Single", "_Parallel", "GymEnv"),
    *("SB3VecEnvWrapper", "ConcatVecEnv", "MarkovVectorEnv", "aec_to_parallel_wrapper", "parallel_to_aec_wrapper"),
    *("OrderEnforcingWrapper", "AssertOutOfBoundsWrapper", "aec_reward_lambda", "gym_reward_lambda", "black_death_par"),
}
INNER = ("venv", "env", "par_env", "aec_env")
PROBED_STEPS = 300


def layers(env: Any) -> Iterator[Any]:
    """An environment, and each one that it wraps."""
    yield env
    parts = getattr(env, "__dict__", {})
    for inner in [
        *(parts[name] for name in INNER if name in parts),
        *parts.get("envs", ()),
        *parts.get("vec_envs", ()),
    ]:
        yield from layers(inner) if hasattr(inner, "step") else ()


def is_normalizer(layer: Any) -> bool:
    return type(layer).__name__ == "VecNormalize"


def is_frame_stack(layer: Any) -> bool:
    kind = type(layer)
    return kind.__name__ in ("VecFrameStack", "FrameStackObservation") and kind.__module__.startswith(LIBRARIES)


def meddler(env: Any) -> str | None:
    """The name of a wrapper that changes observations or actions, or that cannot be shown not to."""
    cleared: set[tuple[type, int]] = set()  # a vector's environments repeat one chain, whose links may share a class
    for layer in layers(env):
        kind, depth = type(layer), len(list(layers(layer)))
        if (kind, depth) in cleared or is_normalizer(layer) or is_frame_stack(layer):
            continue
        if "remotes" in vars(layer) and not layer.closed:  # known only by their names
            names = {name for text in layer.env_method("__str__") for name in re.findall(r"<(\w+)[< ]", text)}
            if unknown := sorted(names - HARMLESS):
                return str(unknown[0])
        is_known = kind.__name__ in HARMLESS and kind.__module__.startswith(LIBRARIES)
        if not is_known and depth > 1 and not _passes_everything_on(layer):
            return kind.__name__
        cleared.add((kind, depth))
    return None


def _passes_everything_on(wrapper: Any) -> bool:
    """Play copies of the bare game with and without this wrapper, side by side."""
    try:
        is_vector = "venv" in vars(wrapper)
        inner = wrapper.venv if is_vector else wrapper.env
        if not is_vector and not hasattr(inner, "np_random"):
            return False
        bare, beneath = copy.deepcopy(inner.unwrapped), copy.deepcopy(inner.unwrapped)
        wrapped = copy.deepcopy(wrapper, {id(inner): beneath})
        return all(map(_same, _play(bare, bare, is_vector), _play(wrapped, beneath, is_vector)))
    except Exception:  # any wrapper that cannot be copied or played is not trusted
        return False


def _play(env: Any, game: Any, is_vector: bool) -> Iterator[Any]:
    """Short episodes, each with its own seed, so that a wrapper's own time limit does not show."""
    actions = copy.deepcopy(game.action_space)
    for episode in range(PROBED_STEPS // 5):
        actions.seed(episode)
        if is_vector:
            env.seed(episode)
        yield copy.deepcopy(env.reset() if is_vector else env.reset(seed=episode)[0])
        for _ in range(5):
            chosen = np.array([actions.sample() for _ in range(env.num_envs)]) if is_vector else actions.sample()
            step = env.step(chosen)
            yield copy.deepcopy(step[0])
            yield getattr(game, "views", [game])[0].last_actions if hasattr(game, "views") or not is_vector else 0
            if not is_vector and (step[2] or step[3]):
                break


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return isinstance(second, dict) and all(_same(own, second.get(name)) for name, own in first.items())
    return bool(np.array_equal(first, second))
