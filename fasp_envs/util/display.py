"""Showing an object in a notebook, or in a list."""

import inspect
import pkgutil


class Displayed:
    def _repr_html_(self) -> str:
        """What draws it is found by name, since it lies in a higher layer and loads Pillow."""
        return str(pkgutil.resolve_name("fasp_envs.reports.notebook:as_html")(self))


def description(shown: object) -> str:
    """The first line of its own class's docstring."""
    return inspect.cleandoc(type(shown).__doc__ or "").partition("\n")[0]
