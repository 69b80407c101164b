"""Telling users what to install for an extra."""

from importlib.util import find_spec

# For each extra of pyproject.toml: its packages, and the module by which each is known.
EXTRAS = {
    "sb3": {"stable-baselines3": "stable_baselines3", "sb3-contrib": "sb3_contrib", "tensorboard": "tensorboard"},
    "leaderboard": {"jinja2": "jinja2", "joblib": "joblib", "matplotlib": "matplotlib"},
    "mpe": {"mpe2": "mpe2", "supersuit": "supersuit"},
    "cluster": {"'dask[distributed]'": "distributed"},
}
ON_DEMAND = ("sb3_contrib", "tensorboard")


def require(extra: str, *modules: str) -> None:
    """Raise unless these modules of the extra are installed, by default all that are always needed."""
    modules = modules or tuple(own for own in EXTRAS[extra].values() if own not in ON_DEMAND)
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f"this needs {missing[0]}, which is in the {extra} extra. Run: pip install {' '.join(EXTRAS[extra])}"
        )
