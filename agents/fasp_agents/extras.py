"""Telling users which extra to install."""

from importlib.util import find_spec

MODULES = {
    "sb3": ("stable_baselines3",),
    "contrib": ("sb3_contrib",),
    "leaderboard": ("jinja2", "joblib", "matplotlib"),
    "mpe": ("mpe2", "supersuit"),
    "cluster": ("distributed",),
}


def require(extra: str) -> None:
    name = "sb3" if extra == "contrib" else extra
    if missing := [module for module in MODULES[extra] if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"this needs {missing[0]}; install fasp-envs with its {name} extra: pip install '.[{name}]' in a clone"
        )
