"""The folder of results: one JSON file for each finished job, written whole or not at all."""

import json
from pathlib import Path
from typing import Any

from fasp_agents.leaderboard.jobs import FORMAT, FORMAT_VERSION, Job, JobResult
from fasp_envs.toolkit.basics import write_atomically

ResultRecord = dict[str, Any]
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
        "seeds",
        "steps",
        "command",
        *FIELDS.get(record.get("type", ""), ()),
    )
    if missing := [name for name in needed if name not in record]:
        raise ValueError(f"{path} lacks {missing[0]!r}; delete it to run its job again")
    return record


def read_all(folder: Path) -> list[ResultRecord]:
    records = [record for path in sorted(folder.rglob("*.json")) if (record := read_record(path))]
    if not records:
        raise ValueError(f"there are no results in {folder}; run fasp bench first")
    return records


def is_finished(folder: Path, job: Job) -> bool:
    record = read_record(folder / job.path) if (folder / job.path).exists() else None
    if record is not None and (record["game"], record["steps"]) != (job.task.spec.identity, job.steps):
        raise ValueError(f"{folder / job.path} is from other settings; move it, or choose another folder")
    return record is not None and record["source"] == job.source and record["seeds"] == list(job.seeds)


def store(folder: Path, job: Job, outcome: JobResult) -> None:
    """The record goes last, since it is what marks the job as finished."""
    if outcome.policy is not None:
        write_atomically((folder / job.path).with_suffix(".npz"), outcome.policy)
    write_atomically(folder / job.path, json.dumps(outcome.record, allow_nan=False).encode() + b"\n")
