"""Finds phrases in a log of any size, however it was coloured, prefixed, wrapped or encoded.

Lines lose their prefixes and all white space, and so do the phrases: then it does not matter where a line was broken.
"""

import bisect
import codecs
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from backends.system.text import ANSI, guess_encoding

_CHUNK = 1 << 20
_OVERLAP = 2000
_TAIL_LINES = 15
_GAP = ".{0,120}?"
_PREFIX = re.compile(
    r"""\n(?:[ \t]{0,40}(?:
        [A-Z][a-z]{2}[ ][ \d]\d[ ]\d\d:\d\d:\d\d(?:[ ]\S{1,80}[ ][^\s:]{1,80}:)?               # journald
      | \[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,:+Z-]{0,20}\]?(?:[ ]\S{1,80}[ ][\w.-]{1,60}\[\d+\]:)?
      | \[(?:rank|default)?\d{1,5}(?:,\d+)?\](?:<std\w{3}>)?:                                # torchrun, mpirun
      | \((?:[^()\n]{0,80}pid=[^()\n]{1,80}|raylet[^()\n]{0,40})\)                            # Ray
      | \#\d{1,4}[ ]\d{1,5}\.\d+ | [\w.-]{1,40}[-_]\d{1,3}[ ]+\| | \d{1,4}:(?=[ ]) | [>|]       # docker, srun, quoting
    ))+""",
    re.VERBOSE,
)
_BLANKS = b" \t\n\r\x0b\x0c\0"
_DECORATION = re.compile("[\u2500-\u257f\xa0\ufeff]")


def squash(text: str) -> bytes:
    plain = text if text.isascii() else _DECORATION.sub("", text)
    return plain.encode("utf-8", "replace").lower().translate(None, _BLANKS)


class Phrase:
    """Text in which "…" stands for a short stretch of anything."""

    def __init__(self, text: str) -> None:
        self.parts = [squash(part) for part in text.split("…")]
        self.longest = max(self.parts, key=len)
        self._pattern: re.Pattern[bytes] | None = None

    def last_span(self, squashed: bytes) -> tuple[int, int] | None:
        at = squashed.rfind(self.longest)
        if at < 0 or len(self.parts) == 1:
            return None if at < 0 else (at, at + len(self.longest))
        if not all(part in squashed for part in self.parts):
            return None
        self._pattern = self._pattern or re.compile(_GAP.encode().join(map(re.escape, self.parts)))
        last = deque(self._pattern.finditer(squashed), maxlen=1)
        return last[0].span() if last else None


@dataclass
class Hit:
    position: tuple[int, int]
    line: str


@dataclass
class Scan:
    hits: dict[str, Hit] = field(default_factory=dict)
    """The last place of each phrase that occurs."""
    tail: list[str] = field(default_factory=list)


def chunks_of(file: BinaryIO) -> Iterator[str]:
    data = file.read(_CHUNK)
    encoding = guess_encoding(data)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    plain_so_far = encoding == "utf-8" and data.isascii()
    while data:
        if plain_so_far and not data.isascii():  # the first byte that tells UTF-8 from GBK may come late
            plain_so_far = False
            decoder = codecs.getincrementaldecoder(guess_encoding(data))("replace")
        yield decoder.decode(data)
        data = file.read(_CHUNK)


def _whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        text = rest + chunk.replace("\r\n", "\n").replace("\r", "\n")
        cut = text.rfind("\n") + 1 or len(text)
        yield text[:cut]
        rest = text[cut:]
    yield rest


def scan(chunks: Iterable[str], phrases: Iterable[str]) -> Scan:
    compiled = {text: Phrase(text) for text in phrases}
    found, before = Scan(), ""
    for number, chunk in enumerate(_whole_lines(chunks)):
        text = before + _PREFIX.sub("\n", "\n" + (ANSI.sub("", chunk) if "\x1b" in chunk else chunk))[1:]
        squashed = squash(text)
        spans = {name: span for name, phrase in compiled.items() if (span := phrase.last_span(squashed))}
        if spans:
            lines = text.split("\n")
            ends = list(itertools.accumulate(len(squash(line)) for line in lines))
            for name, (start, end) in spans.items():
                first, last = bisect.bisect_right(ends, start), bisect.bisect_left(ends, end)
                shown = " ".join(line.strip() for line in lines[first : last + 1])
                skipped = max(0, start - (ends[first - 1] if first else 0) - 200)
                found.hits[name] = Hit((number, start), shown[skipped : skipped + 500])
        before = text[-_OVERLAP:]
    found.tail = [line.rstrip()[:300] for line in before.split("\n") if line.strip()][-_TAIL_LINES:]
    return found
