"""What the experiments on separately trained teams share."""

from collections.abc import Mapping
from typing import Any

from fasp_agents.reports import pair_spread, spread
from fasp_envs import CrossPlay


def twins_and_strangers(table: CrossPlay, digits: int) -> list[str]:
    """The means on and off the diagonal, with their intervals."""
    return [spread(table.values.diagonal()).text(digits), pair_spread(table.values).text(digits)]


def draw_tables(tables: Mapping[str, CrossPlay], figure: Any) -> None:
    figure.set_size_inches(11, 5.4)
    among = [value for table in tables.values() for value in table.values.flat]
    for axes, (title, table) in zip(figure.subplots(1, len(tables)), tables.items()):
        axes.imshow(table.picture(limits=(min(among), max(among))))
        axes.set_title(title)
        axes.set_axis_off()
