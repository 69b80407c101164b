"""numba's cache of machine code, which rebuilds a damaged file in place of loading it."""

import contextlib
import logging
import multiprocessing
import pickle
import zlib
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class _CheckedFile:
    """Keeps a checksum with each entry, since damaged machine code would still run."""

    def __init__(self, file: Any) -> None:
        self.file, self.flush = file, file.flush

    def save(self, key: Any, data: Any) -> None:
        content = dumps(data)
        self.file.save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        if (found := self.file.load(key)) is None:
            return None
        checksum, content = found
        return pickle.loads(content) if zlib.crc32(content) == checksum else None


@cache
def _announce_compiling() -> None:
    if multiprocessing.parent_process() is None:  # workers would each repeat it
        logging.getLogger("fasp_envs").warning(
            "fasp-envs is compiling code for its first use. That takes some seconds, and the result is kept."
        )


class MendingCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFile(self._cache_file)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """numba would add a pickle of the closure, which differs between processes. The kernel's name covers that."""
        return sig, codegen.magic_tuple()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = None
        try:
            # numba would first import all that it needs to compile, which takes as long as the rest of a start.
            rtsys.initialize(target_context)
            found = self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
        if found is None:
            _announce_compiling()
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only time
            super().save_overload(sig, data)
