"""The states, actions or observations that a model file declares."""

from collections.abc import Sequence

from fasp_envs.formats.lexicon import END
from fasp_envs.formats.text import Words
from fasp_envs.util.checks import suggest
from fasp_envs.util.errors import ModelError


class NamedSet:
    def __init__(self, kind: str, labels: Sequence[str] | range) -> None:
        self.kind, self.labels = kind, labels
        self.numbers = {} if isinstance(labels, range) else {name: number for number, name in enumerate(labels)}

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, word: str) -> int | None:
        if word in self.numbers:
            return self.numbers[word]
        return int(word) if is_count(word) and int(word) < len(self.labels) else None

    def unknown(self, words: Words) -> ModelError:
        """The error for a next word that is none of these."""
        if (word := words.peek()) in (END, ":"):
            return words.unexpected(f"the {self.kind}")
        advice = suggest(word, self.labels[:1000]) if self.numbers else f"indices run from 0 to {len(self) - 1}"
        return words.error(f"unknown {self.kind} {word[:40]!r}; {advice}")


def is_count(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 100
