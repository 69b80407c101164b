"""Every code block of the manual runs, in order, and so does every example."""

import doctest
import itertools
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from support import ROOT

import fasp_envs as fasp

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN_BY_CI = ("make ", "pip install ")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
@pytest.mark.slow
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "dask_jobqueue", mock.Mock())  # there is no SLURM to submit to
    text, names = page.read_text("utf-8"), {"__name__": "page"}
    for kind, file, block in re.findall(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', text, re.DOTALL | re.MULTILINE):
        if file:
            Path(file).write_text(block, "utf-8")
        elif kind == "python":
            exec(compile(block, str(page), "exec"), names)
        elif kind == "pycon" and page.parent.name != "api":  # test_docstrings.py runs those
            example = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
            names = example.globs
        elif kind != "pycon":
            assert kind == "sh"
            for line in (line for line in block.splitlines() if not line.startswith(RUN_BY_CI)):
                program, *arguments = shlex.split(line, comments=True)
                result = subprocess.run([sys.executable, "-m", "fasp_agents.cli", *arguments], capture_output=True)
                assert program == "fasp" and result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_pages_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor.removesuffix("-1") in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
@pytest.mark.slow
def test_an_example(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "fasp" in runpy.run_path(str(example))


def test_the_generated_pages_are_up_to_date(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run `make docs`"


@pytest.mark.slow
def test_the_torch_script_learns(capsys, monkeypatch):
    script, ticks = runpy.run_path(str(ROOT / "examples" / "self_play_in_torch.py")), itertools.count()
    monkeypatch.setitem(script["train"].__globals__, "time", SimpleNamespace(monotonic=ticks.__next__))  # one a rollout
    assert fasp.exploitability("KuhnPoker", script["train"]("KuhnPoker", minutes=2)).upper < 0.3  # from 0.458
    assert capsys.readouterr().out.count("(exact)") == 5
