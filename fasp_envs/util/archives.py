"""Our file format: a zip of .npy arrays, one of which holds a JSON header. Nothing in one is ever run."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from importlib import metadata
from lzma import LZMAError
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from fasp_envs.util.checks import check_integer
from fasp_envs.util.errors import PolicyError, TooLargeError
from fasp_envs.util.files import write_atomically
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, FilePath

VERSIONS = {"fasp-policy": 2, "fasp-conventions": 2}
PACKAGES = (
    "fasp-envs",
    "numpy",
    "numba",
    "gymnasium",
    "pettingzoo",
    "stable-baselines3",
    "sb3-contrib",
    "torch",
)
# What reading a damaged file can raise.
DAMAGE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    EOFError,
    ArithmeticError,
    RuntimeError,
    OSError,
)
UNREADABLE = (*DAMAGE_ERRORS, zipfile.BadZipFile, zlib.error, LZMAError, SyntaxError, TokenError)


def package_versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in PACKAGES}
    return {name: package.version for name, package in found.items() if package}


def write_archive(path: FilePath, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": kind, "version": VERSIONS[kind], **header, "packages": package_versions()})
    content = io.BytesIO()
    np.savez_compressed(content, header=np.frombuffer(text.encode(), np.uint8), **arrays)
    write_atomically(path, content.getvalue())


def is_sb3_archive(path: FilePath) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "policy.pth" in archive.namelist()
    except UNREADABLE:
        return False


def read_archive(path: FilePath, kind: str) -> tuple[dict[str, Any], dict[str, Array]]:
    if not Path(path).is_file():
        raise PolicyError(f"there is no file {path}")
    if is_sb3_archive(path):
        raise PolicyError(f"{path} is an SB3 archive, which can run code; load it yourself, or run `fasp` with --trust")
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check(
                "file_bytes",
                sum(item.file_size for item in archive.infolist()),
                f"{path} unpacks to {{}} bytes",
            )
            arrays = {name.removesuffix(".npy"): _read_array(archive.read(name)) for name in archive.namelist()}
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != kind:
            raise ValueError(f"its format is {header['format']!r}")
        version = check_integer("its version", header["version"], 1)
    except TooLargeError:
        raise
    except UNREADABLE as error:
        raise PolicyError(f"{path} is not a {kind} file: {error}") from error
    if version > VERSIONS[kind]:
        raise PolicyError(f"{path} has format version {version}; upgrade fasp-envs to read it")
    return header, arrays


def _read_array(content: bytes) -> Array:
    """Unlike np.load, this allocates nothing for a shape that the bytes do not fill."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "fiu":
        raise ValueError(f"it holds an array of {dtype}")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape, order="F" if is_fortran else "C")
