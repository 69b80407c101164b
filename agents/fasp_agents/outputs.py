"""Where commands write: never over a file of another kind, and never to one name from two runs."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import fasp_envs as fasp
from fasp_envs.toolkit.basics import is_sb3_archive, write_atomically

HEAD = 1 << 16  # bytes, in which a text or a picture shows its kind


def require_replaceable(path: Path, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """Call this before the work, so that none is lost. Links are followed."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ValueError(f"{path} is not a file that can be written")
    if target.exists() and not (target.is_file() and (not target.stat().st_size or is_that_kind(target))):
        raise ValueError(f"{path} is there already, and is not {kind}; move it, or choose another name")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"{path} is not a file that can be written")


def marked_by(mark: bytes) -> Callable[[Path], bool]:
    def has_mark(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(HEAD)

    return has_mark


def write_all(contents: dict[Path, tuple[bytes, bytes]]) -> list[Path]:
    """Write each (content, mark), unless some file in the way lacks its mark."""
    for path, (_, mark) in contents.items():
        require_replaceable(path, "one that this command wrote", marked_by(mark))
    for path, (content, _) in contents.items():
        write_atomically(path, content)
    return list(contents)


def require_policy_path(path: Path) -> None:
    """The SB3 archives that may be written beside it are checked too."""
    require_replaceable(path, "a policy file", _is_policy_file)
    for other in path.parent.glob("*.sb3.zip"):
        if other.name.startswith(f"{path.stem}."):
            require_replaceable(other, "an SB3 archive", is_sb3_archive)


def _is_policy_file(path: Path) -> bool:
    with contextlib.suppress(fasp.PolicyError):
        return bool(fasp.load_policy(path))
    return False


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[Path]:
    """A name like this one that no run has used. An empty file holds it, and goes again if nothing is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        own = path.with_stem(path.stem + f"-{number}" * (number > 1))
        if not any(other.name.startswith(f"{own.stem}.") for other in path.parent.iterdir()):
            with contextlib.suppress(FileExistsError):
                own.touch(exist_ok=False)
                break
    try:
        yield own
    finally:
        if own.is_file() and not own.stat().st_size:
            own.unlink()
