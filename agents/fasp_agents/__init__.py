"""Agents, training and the command line for fasp-envs.

Each name in `__init__.pyi` loads on first use. The examples in docstrings assume `import fasp_envs as fasp` and
`import numpy as np`, and that the name has been imported.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
