"""The folder of results: one JSON file for each finished job, written whole or not at all."""

import json
import re
from pathlib import Path
from typing import Any

from fasp_agents.leaderboard.entries import BUILT_IN, slug_of
from fasp_agents.leaderboard.jobs import FORMAT, FORMAT_VERSION, Job, JobResult, Training
from fasp_envs.toolkit.basics import write_atomically

ResultRecord = dict[str, Any]
_ENTRY = "|".join([*(entry.slug for entry in BUILT_IN.values()), "outside-[a-z0-9-]*-[0-9a-f]{8}"])
JOB_PATH = re.compile(rf"/v\d+(-quick)?/[^/]+-v\d+/({_ENTRY})/(seed-\d+|cross-play|against-({_ENTRY}))\.json$")
FIELDS = {"run": ("metrics", "curve", "replay"), "cross-play": ("values",), "match": ("values", "rival")}


def read_record(path: Path) -> ResultRecord | None:
    """None for a JSON file of some other kind."""
    try:
        record = json.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}); delete it to run its job again") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return None
    if record.get("version") != FORMAT_VERSION:
        raise ValueError(f"{path} has format version {record.get('version')}; upgrade fasp-envs to read it")
    needed = (
        "type",
        "protocol",
        "track",
        "game",
        "entry",
        "kind",
        "source",
        "seeds",
        "steps",
        "command",
        *FIELDS.get(record.get("type", ""), ()),
    )
    if missing := [name for name in needed if name not in record]:
        raise ValueError(f"{path} lacks {missing[0]!r}; delete it to run its job again")
    return record


def _is_in_place(path: Path, record: ResultRecord) -> bool:
    """Whether a record lies where its own job wrote it, unlike a copy."""
    entry, rival = record["entry"], record.get("rival", "")
    stems = {"run": f"seed-{record['seeds'][0]}", "match": f"against-{slug_of(rival, rival not in BUILT_IN)}"}
    place = record["protocol"], record["game"]["id"].removeprefix("fasp/"), slug_of(entry, record["kind"] == "outside")
    return path.parts[-4:] == (*place, f"{stems.get(record['type'], record['type'])}.json")


def records_in(folder: Path) -> dict[Path, ResultRecord]:
    """Those that jobs wrote under a folder. A backup or any other file is passed over."""
    paths = [path for path in sorted(folder.resolve().rglob("*.json")) if JOB_PATH.search(path.as_posix())]
    nearest = min((len(path.parts) for path in paths), default=0)
    found = {path: read_record(path) for path in paths if len(path.parts) == nearest}
    records = {path: record for path, record in found.items() if record and _is_in_place(path, record)}
    # Two runs at once may have mixed their submissions under one name. The later one has the row.
    runs = sorted((path for path in records if records[path]["type"] == "run"), key=lambda path: path.stat().st_mtime)
    sources = {path.parent: records[path]["source"] for path in runs}
    return {path: own for path, own in records.items() if own["type"] != "run" or own["source"] == sources[path.parent]}


def read_all(folder: Path) -> list[ResultRecord]:
    records, homes = records_in(folder), dict[tuple[str, ...], Path]()
    if not records:
        raise ValueError(f"there are no results in {folder}; run fasp bench first")
    for path, record in records.items():
        home = homes.setdefault(path.parts[-4:-1], path.parent)
        if home != path.parent and records.get(home / path.name) != record and record["kind"] != "reference":
            raise ValueError(f"{home} and {path.parent} hold different results for one row; name one results folder")
    return [record for path, record in records.items() if homes[path.parts[-4:-1]] == path.parent]


def is_finished(folder: Path, job: Job) -> bool:
    record = read_record(folder / job.path) if (folder / job.path).exists() else None
    if record is not None and (record["game"], record["steps"]) != (job.task.spec.identity, job.steps):
        raise ValueError(f"{folder / job.path} is from other settings; move it, or choose another folder")
    return record is not None and record["source"] == job.source and record["seeds"] == list(job.seeds)


def store(folder: Path, job: Job, outcome: JobResult) -> None:
    """The record goes last, since it is what marks the job as finished."""
    path = folder / job.path
    for other in path.parent.glob("*.json") if isinstance(job, Training) else ():
        record = read_record(other) if JOB_PATH.search(other.resolve().as_posix()) else None
        if record and not record["source"].startswith(job.source):  # an earlier submission under this name
            other.unlink(missing_ok=True)
            other.with_suffix(".npz").unlink(missing_ok=True)
    if outcome.policy is not None:
        write_atomically(path.with_suffix(".npz"), outcome.policy)
    write_atomically(path, json.dumps(outcome.record, allow_nan=False).encode() + b"\n")
