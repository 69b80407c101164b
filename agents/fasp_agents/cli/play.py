"""`fasp play`."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import fasp_envs as fasp
from fasp_agents.cli.common import AsJson, GameName, Options, Trust, open_game, show_json
from fasp_agents.outputs import require_replaceable
from fasp_envs.toolkit.basics import write_atomically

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
    "left": "a",
    "right": "d",
}
FRAME_SECONDS = 0.3


def play(
    name: GameName,
    policies: Annotated[
        list[str] | None, typer.Argument(metavar="[POLICY...]", help="A name or a file, or AGENT=POLICY.")
    ] = None,
    options: Options = None,
    keyboard: Annotated[str | None, typer.Option(metavar="AGENT", help="Play this agent yourself.")] = None,
    gif: Annotated[Path | None, typer.Option(help="Save the episode here, and do not show it.")] = None,
    window: Annotated[bool, typer.Option("--window", help="Watch in a window, not in the terminal.")] = False,
    steps: Annotated[int, typer.Option(min=1, max=10_000)] = 100,
    seed: Annotated[int | None, typer.Option(min=0)] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Watch an episode, play one from the keyboard, or save a GIF. Unnamed seats play as well as is known."""

    from fasp_agents.episodes import episode
    from fasp_agents.replays import animation
    from fasp_envs.toolkit.drawing import Screen, text

    game = open_game(name, options)
    if gif:
        require_replaceable(gif, "a GIF", lambda path: path.read_bytes().startswith(b"GIF8"))
    seated = _seated(game, policies or [], trust)
    states = _with_keyboard(game, keyboard, seated, steps, seed) if keyboard else episode(game, seated, steps, seed)
    if gif:
        write_atomically(gif, animation(game, states))
    if as_json:
        show_json({"states": states, "gif": gif and str(gif)})
    elif gif:
        print(f"Saved {gif}")
    elif not keyboard:
        screen = Screen(game, 1 / FRAME_SECONDS)
        for step, state in enumerate(states):
            if window:
                screen.render("human", state)
            else:
                _draw(f"{text(game, state)}\nstep {step}")
                time.sleep(FRAME_SECONDS * sys.stdout.isatty())
        screen.close()


def _seated(game: Any, policies: list[str], trust: bool) -> dict[str, Any]:
    from fasp_agents.grading import covered_agents
    from fasp_agents.loading import open_policy

    seated: dict[str, Any] = {}
    for given in policies:
        agent, _, own = given.partition("=")
        if agent in game.agents and own:
            seated[agent] = open_policy(own, trust)
        else:
            policy = open_policy(given, trust)
            if not (free := [agent for agent in covered_agents(game, policy) if agent not in seated]):
                raise ValueError(f"no seat is left for {given}; write AGENT=POLICY, such as {game.agents[-1]}={given}")
            seated |= dict.fromkeys(free, policy)
    return seated if len(seated) == len(game.agents) else dict.fromkeys(game.agents, _best_known(game)) | seated


def _best_known(game: Any) -> Any:
    from fasp_envs.toolkit.games import spec_of

    spec = spec_of(game)
    named = [name for name in ("optimal", "scripted") if name in spec.named_policies()]
    if spec.compiled_rules is None or not named:  # small enough to solve at once
        try:
            return fasp.solve(game).policies
        except ValueError:
            pass
    return (*named, "random")[0]


def _draw(text: str) -> None:
    Console().clear()
    print(text, flush=True)


def _with_keyboard(game: Any, agent: str, others: dict[str, Any], steps: int, seed: int | None) -> list[Any]:
    from fasp_envs.toolkit.drawing import text
    from fasp_envs.toolkit.games import Soccer, spec_of

    spec = spec_of(game)
    labels = spec.action_labels[spec.seat(agent)]
    named = [KEYS.get(label) for label in labels]
    keys = named if None not in named and len(set(named)) == len(named) else list("0123456789abcdefghijklmnoprstuvwxyz")
    legend = ", ".join(f"{'space' if key == ' ' else key}: {label}" for key, label in zip(keys, labels))
    shows_state = isinstance(game, Soccer) or not spec.has_finite_observations  # otherwise the state may be a secret
    env = fasp.gym_env(
        game,
        seat=agent,
        others=others if len(game.agents) > 1 else "random",
        max_cycles=steps,
        observations="features" if shows_state else "index",
    )
    seen, total, ended = env.reset(seed=seed)[0], 0.0, False
    states = env.get_state().labels
    while True:
        view = text(game, states[-1]) if shows_state or ended else f"You see {spec.labels(agent)[seen]!r}"
        _draw(
            f"{view}\nYou are {agent}. Total reward: {total:g}\n"
            f"{'The episode is over.' if ended else f'{legend}, q: quit'}"
        )
        key = "q" if ended else _read_key()
        if key in ("q", ""):
            return states
        if key in keys[: len(labels)]:
            seen, reward, terminated, truncated, _ = env.step(keys.index(key))
            total, ended, states = total + reward, terminated or truncated, states + env.get_state().labels


def _read_key() -> str:
    key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
    return ARROWS.get(key, key.lower())
