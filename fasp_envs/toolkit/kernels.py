"""What compiled learners are built from."""

from fasp_envs.jit.alias import AliasTable, alias_table, draw
from fasp_envs.jit.choices import pick, roll
from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.streams import streams, uniform
from fasp_envs.solvers.matrix_games import Workspace, minimax, workspace
