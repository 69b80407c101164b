"""Showing an object in a notebook."""

import pkgutil


class Displayed:
    def _repr_html_(self) -> str:
        """What draws it is found by name, since it lies in a higher layer and loads Pillow."""
        return str(pkgutil.resolve_name("fasp_envs.reports.notebook:as_html")(self))
