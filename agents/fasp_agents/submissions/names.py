"""Finding a game's labels again after a spreadsheet or a person has respelt them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from fasp_envs.toolkit.basics import Label
from fasp_envs.toolkit.drawing import label_text

AMBIGUOUS = -1


def _plain(text: str) -> str:
    """Without case, blanks or quotes, and with round brackets."""
    text = re.sub(r"""[\s'"‘’“”]""", "", text).casefold().replace("[", "(").replace("]", ")").replace(",)", ")")
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


class Names:
    """Some labels, by their text."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self.texts = [label_text(label) for label in labels]
        self._exact = self._index(self.texts)

    @staticmethod
    def _index(texts: Sequence[str]) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, text in enumerate(texts):
            places[text] = AMBIGUOUS if text in places else place
        return places

    @cached_property
    def _loose(self) -> dict[str, int]:
        return self._index(list(map(_plain, self.texts)))

    def find(self, given: Any) -> int | None:
        """The label's place, or None. It raises a ValueError if the text fits several."""
        text = given if isinstance(given, str) else label_text(given)
        found = self._exact.get(text, self._exact.get(text.strip().removeprefix("'")))
        if (found := self._loose.get(_plain(text)) if found is None else found) == AMBIGUOUS:
            raise ValueError(f"{text!r} could be more than one label")
        return found

    def number(self, given: Any) -> int | None:
        """The place that is written as a whole number, or None."""
        text = _plain(str(given))
        return int(text) if re.fullmatch(r"\d{1,9}", text) and int(text) < len(self.texts) else None

    def places(self, given: Sequence[Any]) -> list[int | None]:
        """Each by its label, or all by their numbers. It raises a ValueError if those readings both work and differ."""
        by_label, by_number = list(map(self.find, given)), list(map(self.number, given))
        if None not in by_label and None not in by_number and by_label != by_number:
            raise ValueError(
                f"these could be the actions {', '.join(self.texts)} or their numbers from 0; give a column for each"
            )
        if by_number.count(None) < by_label.count(None) and not any(
            self.number(text) is not None for text in self.texts
        ):
            return [own if own is not None else other for own, other in zip(by_label, by_number)]
        return by_number if None in by_label and None not in by_number else by_label
