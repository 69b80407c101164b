"""`fasp play`."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

import fasp_envs as fasp
from fasp_agents.cli.common import AsJson, GameName, Options, Trust, open_game, redraw, show_json
from fasp_agents.cli.keyboard import play_by_keyboard
from fasp_agents.outputs import require_replaceable
from fasp_envs.toolkit.basics import write_atomically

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
        (play_by_keyboard(game, keyboard, seated, steps, seed), []) if keyboard else _watched(game, seated, steps, seed)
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
                redraw(f"{text(game, state)}\nstep {step}{notes[step]}")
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
        except ValueError, fasp.ConvergenceError:
            pass
    return (*named, "random")[0]
