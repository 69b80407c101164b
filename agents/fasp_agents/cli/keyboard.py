"""An episode that a person plays from the keyboard."""

import sys
from collections.abc import Sequence
from typing import Any

import typer

import fasp_envs as fasp
from fasp_agents.cli.common import redraw

ARROWS = {
    "\x1b[A": "w",
    "\x1b[B": "s",
    "\x1b[C": "d",
    "\x1b[D": "a",
    "\xe0H": "w",
    "\xe0P": "s",
    "\xe0M": "d",
    "\xe0K": "a",
}
KEYS = {
    "north": "w",
    "south": "s",
    "east": "d",
    "west": "a",
    "hold": " ",
    "pass": "p",
    "bet": "b",
    "fold": "f",
    "call": "c",
    "raise": "r",
    "left": "a",
    "right": "d",
}
PLAIN_KEYS = "0123456789abcdefghijklmnoprstuvwxyz"


def play_by_keyboard(game: Any, agent: str, others: dict[str, Any], steps: int, seed: int | None) -> list[Any]:
    from fasp_envs.toolkit.drawing import observation_text, text
    from fasp_envs.toolkit.games import NavigationRoom, Soccer, spec_of

    spec = spec_of(game)
    labels = spec.action_labels[spec.seat(agent)]
    keys = _keys(labels)
    shows_state = isinstance(game, Soccer | NavigationRoom)  # in any other game the state may be a secret
    env = fasp.gym_env(
        game,
        seat=agent,
        others=others if len(game.agents) > 1 else "random",
        max_cycles=steps,
        observations="index" if spec.has_finite_observations and not shows_state else "features",
    )
    seen, total, ended = env.reset(seed=seed)[0], 0.0, False
    states = env.get_state().labels
    while True:
        if shows_state or ended:
            view = text(game, states[-1])
        else:
            is_listed = spec.has_finite_observations
            view = observation_text(
                game, spec.labels(agent)[seen] if is_listed else game.observation(states[-1], agent)
            )
        legal = [action for action, flag in enumerate(env.action_masks()) if flag]
        offered = {keys[action]: action for action in legal} if keys else dict(zip(PLAIN_KEYS, legal))
        if not keys and len(legal) > len(PLAIN_KEYS):  # the last is often special, as "liar" is
            offered[PLAIN_KEYS[-1]] = legal[-1]
        legend = ", ".join(f"{'space' if key == ' ' else key}: {labels[action]}" for key, action in offered.items())
        redraw(
            f"{view}\nYou are {agent}. Total reward: {total:g}\n"
            f"{'The episode is over.' if ended else f'{legend}, q: quit'}"
        )
        key = "q" if ended else _read_key()
        if key in ("q", ""):
            return states
        if key in offered:
            seen, reward, terminated, truncated, _ = env.step(offered[key])
            total, ended, states = total + reward, terminated or truncated, states + env.get_state().labels


def _keys(labels: Sequence[Any]) -> Sequence[str]:
    """A key for each action; or none, if there are so many that each turn must deal them out anew."""
    for keys in ([KEYS.get(label, "") for label in labels], list(map(str, labels))):
        if {*map(len, keys)} == {1} and len({*keys} - {"q"}) == len(keys) and keys == [key.lower() for key in keys]:
            return keys
    return PLAIN_KEYS if len(labels) <= len(PLAIN_KEYS) else ""


def _read_key() -> str:
    key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
    return ARROWS.get(key, key.lower())
