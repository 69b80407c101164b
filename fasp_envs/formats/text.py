"""A model file as a stream of words that know their lines."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits

END = ""
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class Words:
    """Words end at blanks and colons, and `#` starts a comment."""

    def __init__(self, path: Path) -> None:
        self.path, self.at = path, 0
        self.words: list[str] = []
        self.lines: list[int] = []
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        try:
            with opener(path, "rb") as file:
                self._check_size(iter(lambda: file.read(1 << 20), b""))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ModelError(f"{path} is not a whole gzip file: {error}") from error
        # Bytes that are not UTF-8 belong in comments, where they do no harm.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for line, text in enumerate(file, 1):
                found = text.partition("#")[0].replace(":", " : ").split()
                self.words += found
                self.lines += [line] * len(found)
        self.words += [END] * 3
        self.lines += [self.lines[-1] if self.lines else 1] * 3

    def _check_size(self, pieces: Iterator[bytes]) -> None:
        """Before anything is kept, since a word takes far more memory than its text."""
        size = words = 0
        for piece in pieces:
            size += len(piece)
            words += len(piece.replace(b":", b" : ").split()) + piece.count(b"\n") // 4
            limits.check("file_bytes", size, f"{self.path} holds at least {{}} bytes")
            limits.check("file_words", words, f"{self.path} holds at least {{}} words")

    def peek(self, ahead: int = 0) -> str:
        return self.words[self.at + ahead]

    @property
    def line(self) -> int:
        return self.lines[self.at]

    def take(self) -> str:
        word = self.words[self.at]
        self.at += word != END
        return word

    def skip(self, word: str) -> bool:
        found = self.words[self.at] == word
        self.at += found
        return found

    def error(self, cause: str, line: int | None = None) -> ModelError:
        return ModelError(f"{self.path}, line {line or self.line}: {cause}")

    def unexpected(self, wanted: str) -> ModelError:
        word = self.peek()
        if {"\0", "\ufffd"} & set(word):
            return self.error("this is not UTF-8 text; save the file as UTF-8")
        return self.error(f"expected {wanted}, but {f'found {word[:40]!r}' if word else 'the file ends'}")

    def numbers(self, count: int) -> list[float]:
        """A sign may stand apart from its number."""
        found, first = [], self.line
        for place in range(count):
            sign = self.take() if self.words[self.at] in ("-", "+") else ""
            word = sign + self.words[self.at]
            if not NUMBER.fullmatch(word) or not math.isfinite(number := float(word)):
                raise self.unexpected(
                    "a number" if count == 1 else f"number {place + 1} of the {count} that begin on line {first}"
                )
            found.append(number)
            self.at += 1
        return found
