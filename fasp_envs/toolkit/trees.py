"""What learners over the sequence form are built from."""

from fasp_envs.analysis.sequences import FoundPolicies
from fasp_envs.solvers.regret import VARIANTS, RegretMinimiser
