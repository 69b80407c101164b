"""Pieces of self-contained pages. Plain strings are always escaped, so users' text stays text."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from importlib import resources

from PIL import Image


class Html(str):
    """Text that is already markup."""

    def __html__(self) -> str:
        return self


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An underscore in an attribute's name becomes a hyphen, or at its end is dropped."""
    given = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(own))}"' for key, own in attributes.items()
    )
    inner = "".join(own if isinstance(own, Html) else html.escape(str(own)) for own in children)
    return Html(f"<{name}{given}>" + ("" if name in ("img", "input", "meta", "link") else f"{inner}</{name}>"))


def table(columns: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", own, scope="col") for own in columns)))
    cells = (tag("tr", *(tag("td", own, data_title=title) for title, own in zip(columns, row))) for row in rows)
    return tag("table", *[head] * any(columns), tag("tbody", *cells))


def image(content: bytes, kind: str, alt: str, **attributes: object) -> Html:
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(content).decode()}", alt=alt, **attributes)


def still(picture: Image.Image, alt: str, **attributes: object) -> Html:
    picture.save(content := io.BytesIO(), "webp", quality=75)
    return image(content.getvalue(), "webp", alt, **attributes)


def player(frames: Sequence[Image.Image], caption: str) -> Html:
    """A replay that can be paused and stepped through. It needs `asset("page.css")` and `asset("player.js")`."""
    shown = (still(frame, f"Step {step}", **({"hidden": ""} if step else {})) for step, frame in enumerate(frames))
    slider = tag("input", type="range", min=0, max=len(frames) - 1, value=0, aria_label="Step")
    controls = tag("div", tag("button", "Play", type="button"), slider)
    return tag("figure", *shown, controls, tag("figcaption", caption), class_="player")


def asset(name: str) -> Html:
    return Html(resources.files(__package__).joinpath(name).read_text("utf-8"))
