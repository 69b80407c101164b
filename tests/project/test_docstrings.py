"""Every export says what it takes and gives, and has an example that runs."""

import dataclasses
import doctest
import inspect
import re

import numpy as np
import pytest

import fasp_agents
import fasp_envs as fasp
from fasp_agents import sb3

NOT_OBJECTS = {"NATURE", "GameLike", "PolicyLike"}  # a string and two types, which can hold no docstring
EXPORTS = {
    name: getattr(package, name)
    for package in (fasp, fasp_agents, sb3)
    for name in package.__all__
    if name not in NOT_OBJECTS
}
every_export = pytest.mark.parametrize("name", EXPORTS)


def parameters(export):
    """Those that a user gives. Errors take none of their own, and results are only ever returned."""
    is_error = isinstance(export, type) and issubclass(export, Exception)
    return {} if is_error or not callable(export) or export is fasp.Occupancy else inspect.signature(export).parameters


@every_export
def test_an_export_describes_its_arguments_and_its_result(name):
    export = EXPORTS[name]
    text = inspect.cleandoc(export.__doc__)
    fields = [field.name for field in dataclasses.fields(export)] if dataclasses.is_dataclass(export) else []
    names = [own.removeprefix("_") for own in [*parameters(export), *fields]]  # a property may guard a field
    assert [own for own in names if not re.search(rf"^    \**{own}: ", text, re.M)] == []
    if inspect.isfunction(export) and inspect.signature(export).return_annotation not in (None, "None"):
        assert "\nReturns:\n" in text


@every_export
def test_an_exports_arguments_have_real_types(name):
    named = [own for own in parameters(EXPORTS[name]).values() if own.kind is not own.VAR_KEYWORD]
    untyped = [own.name for own in named if own.annotation in ("Any", own.empty)]
    assert untyped == [] or dataclasses.is_dataclass(EXPORTS[name])


@every_export
def test_an_exports_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"fasp": fasp, "np": np} | {own: EXPORTS[own] for own in (*fasp_agents.__all__, *sb3.__all__)}
    example = doctest.DocTestParser().get_doctest(EXPORTS[name].__doc__, names, name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert result.attempted and not result.failed
