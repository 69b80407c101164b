"""`fasp play`."""

import sys
import time
from collections.abc import Sequence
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
    "fold": "f",
    "call": "c",
    "raise": "r",
    "left": "a",
    "right": "d",
}
PLAIN_KEYS = "0123456789abcdefghijklmnoprstuvwxyz"
FRAME_SECONDS, SOLVING_SECONDS = 0.3, 15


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

    from fasp_envs.toolkit.drawing import Screen, text

    game = open_game(name, options)
    if gif:
        require_replaceable(gif, "a GIF", lambda path: path.read_bytes().startswith(b"GIF8"))
    seated = _seated(game, policies or [], trust)
    states, notes = (
        (_with_keyboard(game, keyboard, seated, steps, seed), []) if keyboard else _watched(game, seated, steps, seed)
    )
    if gif:
        write_atomically(gif, fasp.Replay(game, states).gif())
    if as_json:
        show_json({"states": states, "gif": gif and str(gif)})
    elif gif:
        print(f"Saved {gif}")
    elif not keyboard:
        screen = Screen(game, 1 / FRAME_SECONDS)
        for step, state in enumerate(states):
            if window:
                screen.render("human", state, step)
            else:
                _draw(f"{text(game, state)}\nstep {step}{notes[step]}")
                time.sleep(FRAME_SECONDS * sys.stdout.isatty())
        screen.close()


def _watched(game: Any, policies: dict[str, Any], steps: int, seed: int | None) -> tuple[list[Any], list[str]]:
    """Each state, and what each agent did and then sees. The last is left out where it would fill the screen."""
    from fasp_agents.episodes import turns
    from fasp_envs.toolkit.drawing import label_text
    from fasp_envs.toolkit.games import Soccer, spec_of

    spec, states, notes = spec_of(game), [], []
    agents = game.agents if spec.has_finite_observations and not isinstance(game, Soccer) else ()
    for turn in turns(game, policies, 1, steps, seed):
        states.append(turn.label(0))
        notes.append("")
        for agent, actions, action, seen in zip(
            agents, spec.action_labels, turn.actions[0], turn.observations[0].tolist()
        ):
            played = f"played {label_text(actions[action])}, and " if action >= 0 else ""
            notes[-1] += f"\n{agent} {played}sees {label_text(spec.labels(agent)[seen])}"
    return states, notes


def _seated(game: Any, policies: list[str], trust: bool) -> dict[str, Any]:
    from fasp_agents.grading import covered_agents
    from fasp_agents.submissions.files import read_policy

    seated: dict[str, Any] = {}
    for given in policies:
        agent, _, own = given.partition("=")
        if agent in game.agents and own:
            seated[agent] = read_policy(game, own, [agent], trust=trust)
        else:
            policy = read_policy(game, given, trust=trust)
            if not (free := [agent for agent in covered_agents(game, policy) if agent not in seated]):
                raise ValueError(f"no seat is left for {given}; write AGENT=POLICY, such as {game.agents[-1]}={given}")
            seated |= dict.fromkeys(free, policy)
    return seated if len(seated) == len(game.agents) else dict.fromkeys(game.agents, _best_known(game)) | seated


def _best_known(game: Any) -> Any:
    from fasp_envs.toolkit.games import spec_of

    spec = spec_of(game)
    named = [name for name in ("optimal", "scripted") if name in spec.named_policies()]
    if spec.compiled_rules is None or not named:
        try:
            return fasp.solve(game, seconds=SOLVING_SECONDS if spec.is_tree_by_design else None).policies
        except (ValueError, fasp.ConvergenceError):
            pass
    return (*named, "random")[0]


def _draw(text: str) -> None:
    Console().clear()
    print(text, flush=True)


def _with_keyboard(game: Any, agent: str, others: dict[str, Any], steps: int, seed: int | None) -> list[Any]:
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
        _draw(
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
