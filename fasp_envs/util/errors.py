"""The errors that callers may want to tell apart."""


class ModelError(ValueError):
    """A game's rules, arrays or file do not define a game.

    Example:
        >>> fasp.chance(1.5, "hit", otherwise="miss")
        Traceback (most recent call last):
        fasp_envs.util.errors.ModelError: a probability must be from 0 to 1, not 1.5
    """


class TooLargeError(ValueError):
    """The job is past one of `fasp.limits`, or the game has no finite tables at all.

    Example:
        >>> fasp.game("NavigationRoom").tables()
        Traceback (most recent call last):
        fasp_envs.util.errors.TooLargeError: fasp/NavigationRoom-v0 has infinitely many states, so it has no tables
    """


class PolicyError(ValueError):
    """A policy does not fit the game, the seat or the call.

    Example:
        >>> fasp.evaluate("SyncSoccer", {"red_0": "random"})
        Traceback (most recent call last):
        fasp_envs.util.errors.PolicyError: there is no policy for blue_0; what was given is for red_0
    """


class DivergenceError(ValueError):
    """An undiscounted sum has no finite value.

    Example:
        >>> fasp.evaluate("Climbing", "random", discount=1)
        Traceback (most recent call last):
        fasp_envs.util.errors.DivergenceError: the undiscounted sum diverges, ...
    """


class ConvergenceError(RuntimeError):
    """A solver stopped short of its tolerance, or found no policy that meets the requirements.

    Example:
        >>> fasp.optimise("Climbing", requirements=[fasp.Requirement("reward", at_least=12)], horizon=1, restarts=1)
        Traceback (most recent call last):
        fasp_envs.util.errors.ConvergenceError: no policy was found that meets ...
    """
