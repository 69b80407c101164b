"""Planning a benchmark run, and doing whatever part of it is not yet done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fasp_agents.extras import require
from fasp_agents.leaderboard import results, workers
from fasp_agents.leaderboard.entries import BUILT_IN, Entry
from fasp_agents.leaderboard.jobs import CrossPlay, Job, MatchJob, Training
from fasp_agents.leaderboard.protocol import SEEDS, TASKS, Protocol, Task

Schedule = Sequence[tuple[Task, Entry, tuple[int, ...]]]


@dataclass
class Summary:
    done: int = 0
    kept: int = 0  # finished by an earlier run
    failed: dict[str, str] = field(default_factory=dict)


def built_in_plan(tasks: Sequence[Task] = TASKS, names: Sequence[str] = ()) -> Schedule:
    return [(task, BUILT_IN[name], SEEDS) for task in tasks for name in task.entries if not names or name in names]


def run_benchmark(
    folder: Path,
    plan: Schedule,
    protocol: Protocol,
    *,
    jobs: int = -1,
    cluster: str | None = None,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Train and grade, then play the meetings between seeds and between entries."""
    summary = Summary()
    if cluster is None and any(entry.needs_sb3 for _, entry, _ in plan):
        require("sb3")

    def work(wanted: Sequence[Job]) -> None:
        due = [job for job in wanted if not results.is_finished(folder, job)]
        summary.kept += len(wanted) - len(due)
        total = summary.done + len(summary.failed) + len(due)
        for number, outcome in workers.run_on_cluster(due, cluster) if cluster else workers.run_locally(due, jobs):
            if isinstance(outcome, str):
                summary.failed[str(due[number])] = outcome
            else:
                results.store(folder, due[number], outcome)
                summary.done += 1
            report(summary.done + len(summary.failed), total)

    work([Training(protocol, task, entry, (seed,)) for task, entry, seeds in plan for seed in seeds])
    work(
        [
            meeting
            for task in dict.fromkeys(task for task, _, _ in plan)
            for meeting in _meetings(folder, protocol, task, plan)
        ]
    )
    return summary


def _meetings(folder: Path, protocol: Protocol, task: Task, plan: Schedule) -> Iterator[Job]:
    planned = {entry.name: entry for own, entry, _ in plan if own == task}
    seeds: dict[str, list[int]] = {}
    entries, files, central = {}, {}, set()
    for path, record in results.records_in(folder / protocol.name / task.slug).items():
        if record["type"] != "run":
            continue
        name, (seed,) = record["entry"], record["seeds"]
        if name in planned and planned[name].source != record["source"]:  # all of the new submission's jobs failed
            del planned[name]
        entries[name] = BUILT_IN.get(name) or planned.get(name) or Entry(name, "outside", str, source=record["source"])
        seeds[name] = sorted([*seeds.get(name, []), seed])
        central |= {name} if record["centralised"] else set()
        if path.with_suffix(".npz").exists():
            files[name, seed] = path.with_suffix(".npz").read_bytes()

    def files_of(*names: str) -> dict[tuple[str, int], bytes]:
        return {key: content for key, content in files.items() if key[0] in names}

    order = sorted(entries, key=lambda name: (entries[name].kind == "outside", name))
    for place, name in enumerate(order):
        entry, own = entries[name], tuple(seeds[name])
        has_partners = len(task.game.agents) > 1 and len(own) > 1 and name not in central and entry.kind != "reference"
        if task.ranked_by == "score" and name in planned and has_partners:
            yield CrossPlay(protocol, task, entry, own, files_of(name))
        for rival in order[:place] if task.ranked_by == "lead" else ():
            if {name, rival} & planned.keys():
                yield MatchJob(protocol, task, entry, own, files_of(name, rival), entries[rival], tuple(seeds[rival]))
