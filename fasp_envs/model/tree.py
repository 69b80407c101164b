"""The second exact model, which a game has if it always ends."""

from functools import cached_property

from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.clock import Clock, clocked, count_paths
from fasp_envs.trees.cuts import choose_cut
from fasp_envs.trees.from_tables import graph_of_tables, tables_end
from fasp_envs.trees.graph import Graph
from fasp_envs.trees.information import InformationTree
from fasp_envs.trees.sequence_form import SequenceForm, sequence_form
from fasp_envs.trees.subsets import recall_of
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.progress import progress

MOST_PATHS = 1e13
ENDLESS = "a state can recur, so the game is no finite tree"


class GameTree:
    """A game's graph, its agents' information sets and its sequence form, each built on first use.

    With a horizon, any finite game has them.
    """

    shortened: GameTree | None = None

    def __init__(self, spec: GameSpec, horizon: int | None = None) -> None:
        self.spec, self.horizon, self._trees = spec, horizon, dict[int, InformationTree]()

    @cached_property
    def graph(self) -> Graph:
        spec, tables = self.spec, self.spec.legal_tables()
        if self.horizon is not None:
            if count_paths(tables, self.horizon, MOST_PATHS) > MOST_PATHS:
                raise TooLargeError(f"to a horizon of {self.horizon}, {spec.name} has over {MOST_PATHS:.0e} histories")
            tables = clocked(tables, Clock(self.horizon))
        return graph_of_tables(tables, [spec.masks(agent) for agent in spec.agents], spec.discount)

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is no tree. One that there is may still be too large."""
        spec = self.spec
        if spec.is_tree_by_design:
            return None
        if reason := spec.why_no_tables():
            return reason
        if self.horizon is None and not tables_end(spec.tables()):
            return ENDLESS
        return None if spec.has_masks == spec.redraws_masked else "masked actions have rules of their own"

    def information(self, seat: int) -> InformationTree:
        if seat not in self._trees:
            whose = self.spec.agents[seat]
            self._trees[seat] = InformationTree.unfolding(recall_of(self.graph, seat, whose), whose)
        return self._trees[seat]

    @cached_property
    def form(self) -> SequenceForm:
        """Raises a TooLargeError if it does not fit."""
        with progress(f"Building the sequence form of {self.spec.name}"):
            seats = range(len(self.spec.agents))
            cut = choose_cut(self.graph, len(seats), self.spec.name)
            return sequence_form(self.graph, list(map(self.information, seats)), cut)


def tree_of(spec: GameSpec, horizon: int | None = None) -> GameTree:
    """The game's own is kept with it, and so is that of the last horizon."""
    whole = spec.derived(GameTree)
    if horizon is None or (
        spec.is_tree_by_design and spec.has_finite_observations and horizon >= whole.graph.depths.max()
    ):
        return whole
    if whole.shortened is None or whole.shortened.horizon != horizon:
        whole.shortened = GameTree(spec, horizon)
    return whole.shortened
