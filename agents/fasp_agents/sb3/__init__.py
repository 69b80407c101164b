"""Stable-Baselines3 on these games: a native VecEnv, tuned baselines, and exact grades while training."""

from fasp_agents.extras import require

require("sb3")

from fasp_agents.sb3.callbacks import ExactGrade  # noqa: E402
from fasp_agents.sb3.training import Trained, load_archive, train  # noqa: E402
from fasp_agents.sb3.vec_env import make_vec_env  # noqa: E402

__all__ = ["ExactGrade", "Trained", "load_archive", "make_vec_env", "train"]
