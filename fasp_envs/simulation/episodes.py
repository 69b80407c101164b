"""The simulator's state machine. Only this package reads its bits.

Each call of the step kernel carries out one *command* for each environment:

    SKIP     Do nothing, and write nothing.
    SHOW     Write the features, rewards and flags again.
    STEP     Begin a step: the movers act, and turns go on until a player must move or the episode ends.
    RESUME   Take another turn of the same step, after Python has chosen some opponent's action.
    PLACE    Begin an episode in the state that is already written.
    RESTART  Begin an episode in a state that the rules draw.

An episode's *status* moves so:

    any      --PLACE, RESTART-->  OPENING
    OPENING  --STEP-->            RUNNING
    RUNNING  --STEP, RESUME-->    RUNNING, or TERMINATED and/or TRUNCATED

Nature or an opponent may move before a player's first step, and may even end the game. While the status is OPENING,
the rewards, the elapsed turns and the ending flags are therefore held back, and the first STEP reports them. In a
simultaneous game nothing can come before that step, so only an initial state that is terminal is held back.
Restarting an episode that has ended is up to the caller.
"""

import numpy as np

from fasp_envs.util.types import Array

SKIP, SHOW, STEP, RESUME, PLACE, RESTART = range(6)  # from PLACE up, a command begins an episode
RUNNING, TERMINATED, TRUNCATED, OPENING = 0, 1, 2, 4  # bits
ENDED = TERMINATED | TRUNCATED


def has_ended(status: Array) -> Array:
    """Whether the game is over or out of time, even if no step has reported that yet."""
    return np.asarray(status & ENDED != 0)


def is_opening(status: Array) -> Array:
    return np.asarray(status >= OPENING)


def commands_for(where: Array, chosen: int, otherwise: int = SKIP) -> Array:
    """(environments,) uint8. Arithmetic on the flags is many times quicker than np.where."""
    commands: Array = where.view(np.uint8) * (chosen - otherwise)
    return commands + otherwise if otherwise else commands
