"""Writing files whole or not at all."""

import os
import uuid
from pathlib import Path

from fasp_envs.util.types import FilePath


def write_atomically(path: FilePath, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
