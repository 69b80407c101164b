"""Multi-agent reinforcement-learning environments that grade an agent exactly.

Importing this registers every id. Each name in `__init__.pyi` loads on first use. The examples in docstrings assume
`import fasp_envs as fasp` and `import numpy as np`.
"""

import lazy_loader

from fasp_envs.envs.registration import register_built_in

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_built_in()
