"""A game's spec, seated policies, and play."""

from fasp_envs.analysis.lookahead import as_everyone_sees, legal_joint_actions, lookahead
from fasp_envs.analysis.opposition import opposition
from fasp_envs.analysis.own_play import OwnPlay, own_play
from fasp_envs.analysis.profiles import seat_everyone, seat_policies
from fasp_envs.analysis.structure import acting_observations, is_fully_observed
from fasp_envs.catalogue import spec_of
from fasp_envs.envs.base import IllegalMode, RenderMode
from fasp_envs.envs.batch import exploring_starts
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.envs.vector import row_of
from fasp_envs.foreign.environment import Episodes, ForeignEnv, Setting, setting_of
from fasp_envs.foreign.policies import Reactive, foreign_network, seat_foreign, stacked
from fasp_envs.games.navigation.rooms import NavigationRoom
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import tree_of
from fasp_envs.policies.base import Policy
from fasp_envs.policies.features import FeaturePolicy
from fasp_envs.policies.forms import PolicyForm, Seating, by_agent
from fasp_envs.policies.greedy import first_best
from fasp_envs.policies.observations import ObservationBatch, ObservationMode, ObservationSpec
from fasp_envs.policies.sb3_network import SB3Policy
from fasp_envs.policies.seating import Frozen
from fasp_envs.policies.table import TeamPolicy
from fasp_envs.reports.cross_play import meet, row_agents
from fasp_envs.simulation.rollouts import Turn, rollout
from fasp_envs.tabular.masks import redrawn, stand_ins, uniform_legal
from fasp_envs.tabular.moves import Moves
