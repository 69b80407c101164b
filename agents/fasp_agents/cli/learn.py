"""`fasp train` and `fasp demo`."""

import re
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import fasp_envs as fasp
from fasp_agents.cli.common import (
    AsJson,
    GameName,
    Options,
    Seed,
    Trust,
    assignments,
    open_game,
    progress,
    show,
    show_json,
)
from fasp_agents.cli.grade import show_grades
from fasp_agents.outputs import claimed, require_policy_path
from fasp_agents.reports import Table
from fasp_envs.toolkit.basics import check_choice

LEARNERS = {
    "q-learning": "QLearning",
    "minimax-q": "MinimaxQ",
    "policy-gradient": "PolicyGradient",
    "empirical-model": "EmpiricalModel",
    "cfr": "CFR",
}
NEURAL = ("ppo", "a2c", "dqn", "maskable-ppo", "recurrent-ppo")
TABULAR_STEPS, CFR_ITERATIONS = 2_000_000, 1000
DEMO_STEPS = 6_500_000
# Many short rollouts, from all over the pitch: an exact opponent steers for the states that self-play seldom visits.
DEMO_SETTINGS: dict[str, Any] = {
    "exploring_starts": 0.5,
    "slots": 4096,
    "n_steps": 4,
    "batch_size": 8192,
    "gae_lambda": 0,
    "entropy": [0.15, 0.02],
    "entropy_span": 0.5,
    "anchor": [5.0, 0.08],
    "average_from": 0.6,
}


def train(
    algorithm: Annotated[str, typer.Argument(help=", ".join([*NEURAL, *LEARNERS]) + ".")],
    name: GameName,
    options: Options = None,
    mode: Annotated[str | None, typer.Option(help="shared (the default), separate, central, fixed or pool.")] = None,
    seat: Annotated[str | None, typer.Option(help="The only agent that learns; implies --mode fixed.")] = None,
    others: Annotated[str | None, typer.Option(help="The fixed opponent; implies --mode fixed.")] = None,
    steps: Annotated[int | None, typer.Option(min=1)] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stack so many of an agent's last observations.")] = None,
    seed: Seed = 0,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a training setting.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The policy file; by default a new one in runs/.")] = None,
    log: Annotated[Path | None, typer.Option(help="A folder for TensorBoard and CSV logs, with exact grades.")] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Train a baseline, save it, and grade it."""
    from fasp_agents import grading
    from fasp_agents.submissions.files import read_policy
    from fasp_envs.toolkit.games import spec_of

    check_choice("algorithm", algorithm, [*NEURAL, *LEARNERS])
    game = open_game(name, options)
    rest = [agent for agent in game.agents if agent != (seat or game.agents[0])]
    rival = read_policy(game, others or "random", rest, trust=trust)
    title, chosen = spec_of(game).name, assignments(settings)
    chosen |= {"frames": frames} if frames else {}
    mode = mode or ("fixed" if seat or others else "shared")
    default = Path("runs", re.sub(r"[^\w.-]+", "-", f"{algorithm}-{title.removeprefix('fasp/')}-{seed}") + ".npz")
    with nullcontext(out) if out else claimed(default) as path, progress(f"Training {algorithm} on {title}") as report:
        require_policy_path(path)
        if algorithm in NEURAL:
            from fasp_agents import sb3

            chosen |= {"steps": steps} if steps else {}
            trained = sb3.train(
                algorithm,
                game,
                mode=mode,
                seat=seat,
                others=rival,
                seed=seed,
                log=log,
                watch=lambda done, _: report(done, 1),
                **chosen,
            )
            paths = trained.save(path)
        else:
            if log or mode not in ("shared", "separate", "fixed"):
                raise ValueError(
                    f"{algorithm} trains a table for each agent, so it takes no --log and only --mode fixed"
                )
            if algorithm == "cfr" and mode == "fixed":
                raise ValueError("cfr trains every agent, so it takes no --seat and no --others")
            steps = steps or (CFR_ITERATIONS if algorithm == "cfr" else TABULAR_STEPS)
            chosen |= {"agents": seat or game.agents[0], "others": rival} if mode == "fixed" else {}
            learner = _learner(algorithm, game, seed, chosen)
            for done in range(1, 101):
                learner.learn(max(0, steps * done // 100 - learner.steps))
                report(done, 100)
            fasp.save_policy(path, game, learner.policies, algorithm=algorithm, seed=seed, steps=learner.steps)
            paths = [path]
    row: dict[str, Any] = {"policy": str(path)}
    try:
        with progress("Grading"):
            row |= grading.grade(game, path, rival)
    except (fasp.DivergenceError, fasp.TooLargeError) as error:
        row["error"] = str(error)
    if as_json:
        show_json(row | {"files": list(map(str, paths))})
    else:
        show_grades([row])
        print("Saved", ", ".join(map(str, paths)))


def _learner(algorithm: str, game: Any, seed: int, settings: dict[str, Any]) -> Any:
    import fasp_agents

    try:
        return getattr(fasp_agents, LEARNERS[algorithm])(
            game, **({} if algorithm == "cfr" else {"seed": seed}), **settings
        )
    except TypeError as error:
        raise ValueError(f"{algorithm} does not take these settings: {error}") from error


def demo(
    steps: Annotated[int, typer.Option(min=1)] = DEMO_STEPS,
    seed: Seed = 0,
    out: Annotated[Path, typer.Option(help="The folder for the GIF and the policy.")] = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Train PPO at soccer by self-play for under a minute, grade it exactly, and save a GIF."""

    from fasp_agents import sb3

    game = fasp.game("fasp/SyncSoccer-v0")
    with claimed(out / "demo.npz") as path, progress("Training PPO by self-play") as report:
        trained = sb3.train("ppo", game, seed=seed, steps=steps, watch=lambda done, _: report(done, 1), **DEMO_SETTINGS)
        trained.save(path)
    players: dict[str, Any] = {"Random play": "random", "PPO, just trained": path, "The equilibrium": "optimal"}
    grades = {name: fasp.exploitability(game, policy).lower for name, policy in players.items()}
    fasp.replay(game, path, steps=80, seed=seed).save(gif := path.with_suffix(".gif"))
    if as_json:
        show_json({"exploitability": grades, "policy": str(path), "gif": str(gif)})
        return
    show(
        Table(
            str(game.id),
            ["Player", "Exact exploitability"],
            [[name, f"{value:.4f}"] for name, value in grades.items()],
        )
    )
    print(f"Exploitability is what a perfect opponent gains, in discounted goals. Saved {gif} and {path}.")
    print(f"Play against it: fasp play SyncSoccer {shlex.quote(str(path))} --keyboard red_0")
