"""What a new user is told."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

from fasp_agents import extras


def test_the_first_compilation_is_announced_once(tmp_path):
    code = "import numpy as np; from fasp_envs.jit.alias import alias_table; alias_table(np.ones((1, 2)))"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True, "check": True}
    first, second = (subprocess.run([sys.executable, "-c", code], **options).stderr for _ in range(2))
    assert first.count(b"is compiling") == 1 and not second


@pytest.mark.parametrize("extra", extras.EXTRAS)
def test_a_missing_extra_names_the_packages_to_install(extra, monkeypatch):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"][extra]
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    with pytest.raises(ModuleNotFoundError) as raised:
        extras.require(extra)
    named = str(raised.value).partition("pip install ")[2].replace("'", "").split()
    assert named == [re.sub(">=.*", "", own) for own in declared if not own.startswith("fasp-envs")]
