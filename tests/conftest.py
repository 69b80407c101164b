import contextlib
import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

# Tests run in several processes, which would otherwise each start a thread for every core.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
os.environ.pop("DISPLAY", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the `fasp` command in this process, in an empty folder, and returns what it printed."""
    from fasp_agents.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, keys="", code=0):
        monkeypatch.setattr(sys, "argv", ["fasp", *arguments])
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == code, err
        return json.loads(out) if "--json" in arguments else out + err

    return invoke


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def right_or_refused():
    """The call gives the right figure, or raises one of the package's own errors."""
    import fasp_envs as fasp

    def check(call, right, tolerance=1e-6):
        with contextlib.suppress(fasp.PolicyError, fasp.ModelError, fasp.ConvergenceError, fasp.DivergenceError):
            assert call() == pytest.approx(right, rel=tolerance, abs=tolerance)

    return check


@pytest.fixture
def command():
    """Runs the `fasp` command in a process of its own."""

    def run(*words, wait=True, **options):
        line = [sys.executable, "-m", "fasp_agents.cli", *map(str, words)]
        if not wait:
            return subprocess.Popen(line, stdout=subprocess.DEVNULL)
        return subprocess.run(line, capture_output=True, text=True, errors="replace", **options)

    return run
