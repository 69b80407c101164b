"""Opening what users name on the command line."""

import ast
import hashlib
import importlib
import importlib.util
import pkgutil
import runpy
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

WRITING_CALLS = ("write_text", "write_bytes", "touch", "save", "savez", "save_policy", "savefig", "to_csv")


def load_object(location: str) -> Any:
    """`file.py:name` or `module:name`. A file may import its neighbours, as it could if it were run."""
    place, _, name = location.rpartition(":")
    try:
        found = _load(place, source_of(location))
        return found[name] if place.endswith(".py") else pkgutil.resolve_name(location)
    except (KeyError, AttributeError) as error:
        raise ValueError(f"{location} cannot be loaded: {error!r}") from error


def source_of(location: str) -> bytes:
    """A digest of the object's name, its file, the modules that this imports, and the data files that they name."""
    place, _, name = location.rpartition(":")
    if not place:
        raise ValueError(f"give file.py:name or module:name, not {location!r}")
    digest = hashlib.sha256(name.encode())
    for known, path in _ingredients(place).items():
        with path.open("rb") as file:
            digest.update(known.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


@cache
def _load(place: str, source: bytes) -> dict[str, Any]:
    """Python would keep a module that has changed, in memory or as bytecode of the same second."""
    for name, path in _ingredients(place).items():
        if path.suffix == ".py" and not _is_installed(path):
            sys.modules.pop(name, None)
            Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
    return runpy.run_path(place) if place.endswith(".py") else {}


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _ingredients(place: str) -> dict[str, Path]:
    """Files, by module name or by the name in the code. Of another installed package only the first file counts."""
    importlib.invalidate_caches()
    if place.endswith(".py"):
        if (folder := str(Path(place).resolve().parent)) in sys.path:
            sys.path.remove(folder)
        sys.path.insert(0, folder)
    found = {"": Path(place)} if place.endswith(".py") else dict(_module_files(place))
    if not found:
        raise ValueError(f"there is no module {place}")
    pending = list(found.items())
    for module, path in pending:  # the list grows as it is read
        if path.suffix == ".py" and (not _is_installed(path) or module.split(".")[0] in ("", place.split(".")[0])):
            new = {name: file for name, file in _mentioned(module, path) if name not in found}
            found |= new
            pending += new.items()
    return found


def _mentioned(module: str, path: Path) -> Iterator[tuple[str, Path]]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes(), path)))
    except SyntaxError as error:
        raise ValueError(f"{path} is not Python: {error}") from error
    package = module.split(".")[: None if path.name == "__init__.py" else -1]
    outputs = {text for node in nodes if isinstance(node, ast.Call) and _writes(node) for text in _texts(node)}
    for node in nodes:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else []
            names = [".".join(filter(None, [*above, node.module, name])) for name in names]
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names = list(_texts(node))
        for name in names:
            yield from _module_files(name)
    for text in dict.fromkeys(_texts(nodes[0])):
        for file in (Path(text), path.parent / text) if text.isprintable() and len(text.encode()) < 250 else ():
            if text not in outputs and file.is_file():
                yield f"file {text}", file


def _texts(tree: ast.AST) -> Iterator[str]:
    return (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))


def _writes(call: ast.Call) -> bool:
    name = ast.unparse(call.func).rpartition(".")[2]
    return name in WRITING_CALLS or (name == "open" and any(text in ("w", "a", "wb", "ab") for text in _texts(call)))


def _module_files(name: str) -> Iterator[tuple[str, Path]]:
    """Those of a module and of the packages above it, found without running any."""
    parts = name.split(".")
    if parts[0] in (*sys.stdlib_module_names, "fasp_envs", "fasp_agents", "__main__", ""):
        return
    folders = None
    for depth, part in enumerate(parts, 1):
        finders: Any = [PathFinder] if folders else sys.meta_path
        spec = next(filter(None, (finder.find_spec(part, folders) for finder in finders)), None)
        if spec and spec.has_location and spec.origin:
            yield ".".join(parts[:depth]), Path(spec.origin)
        if not spec or not (folders := list(spec.submodule_search_locations or ())):
            return
