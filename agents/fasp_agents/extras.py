"""Telling users which extra to install."""

from importlib.util import find_spec

MODULES = {
    "sb3": ("stable_baselines3", "sb3_contrib"),
    "leaderboard": ("jinja2", "joblib", "matplotlib"),
    "cluster": ("distributed",),
}


def require(extra: str) -> None:
    if missing := [module for module in MODULES[extra] if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"this needs {missing[0]}; install fasp-envs with its {extra} extra: pip install '.[{extra}]' in a clone"
        )
