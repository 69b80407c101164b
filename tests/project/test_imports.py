"""What importing loads, and in which order. `make lint` holds the folders to their layers."""

import graphlib

import grimp
from support import run_python


def test_no_file_imports_in_a_circle():
    """Imports inside functions and for type checkers count too."""
    graph = grimp.build_graph("fasp_envs", "fasp_agents", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100


def test_the_command_starts_without_the_compiler():
    assert run_python("import sys, fasp_agents.cli; print({'numba', 'scipy', 'PIL'} & set(sys.modules))") == "set()\n"


def test_importing_and_stepping_load_no_trainer_or_graphics():
    code = """
import sys, fasp_envs as fasp
assert "numba" not in sys.modules
import scipy.linalg  # numba loads this, and old versions of it load scipy.sparse
before = set(sys.modules)
env = fasp.parallel_env("SyncSoccer"); env.reset(); env.step({"red_0": 0, "blue_0": 0})
loaded = set(sys.modules)
print({"torch", "PIL", "scipy.stats", "fasp_agents"} & loaded | {"scipy.sparse"} & (loaded - before))"""
    assert run_python(code) == "set()\n"
