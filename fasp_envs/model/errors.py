"""The errors that callers may want to tell apart."""


class ModelError(ValueError):
    """A game's rules, arrays or file do not define a game."""


class TooLargeError(ValueError):
    """The job is past one of `fasp.limits`, or the game has no finite tables at all."""


class PolicyError(ValueError):
    """A policy does not fit the game, the seat or the call."""


class DivergenceError(ValueError):
    """An undiscounted sum has no finite value."""


class ConvergenceError(RuntimeError):
    """A solver stopped short of its tolerance."""
