"""The tokens of an RTF file, streamed, without the control words that only format."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

OPEN, CLOSE, TEXT, BINARY, OPTIONAL = "{", "}", "text", "bin", "*"

#: A control word with its number, or one of the kinds above with its bytes.
Token = tuple[str, int | None, bytes]

_CHUNK = 2**20
# No token is longer, so none is cut while this much is at hand.
_MARGIN = 2**18
_BRACES = re.compile(rb"(?s)[{}]|\\bin(\d{1,10}) ?|\\[\\{}]")


class Tokens:
    """Gives only the control words that are `wanted`, and any that starts an optional group."""

    def __init__(self, stream: IO[bytes], wanted: Iterable[str]) -> None:
        self._stream, self._data, self._at, self._ended = stream, b"", 0, False
        word = rf"(?:{'|'.join(sorted([BINARY, *wanted]))})(?![a-zA-Z])"
        self._pattern = re.compile(
            rf"(?s)(?:\\(?!{word})[a-zA-Z]{{1,32}}+(?:-?\d{{1,10}}+|) ?|[\r\n]){{0,999}}+"
            r"(?:((?:[^\\{}]{1,1024}+|\\'[0-9a-fA-F]{2}|\\[\\{}]){1,128}+)"
            r"|(\{[\r\n]{0,9}+\\\*\s{0,9}+)?\\([a-zA-Z]{1,32}+)(-?\d{1,10}+|) ?"
            r"|([{}])|\\(.?)|)".encode()
        )

    def __iter__(self) -> Iterator[Token]:
        match = self._pattern.match
        while len(self._data) - self._at > _MARGIN or self._fill():
            found = match(self._data, self._at)
            assert found, "the pattern may be empty, so it always matches"
            self._at = found.end()
            text, optional, word, number, brace, symbol = found.groups()
            if text:
                yield TEXT, None, text
            elif brace:
                yield OPEN if brace == b"{" else CLOSE, None, b""
            elif optional:
                yield OPTIONAL, None, word
            elif word == b"bin":
                yield BINARY, None, self._take(int(number or 0))
            elif word or symbol:
                yield (word or symbol).decode("latin-1"), int(number) if number else None, b""

    def ahead(self, size: int = _MARGIN) -> bytes:
        """Some of what follows, without going past it."""
        return self._data[self._at : self._at + size]

    def skip_group(self) -> None:
        """Go on after the brace that closes the present group."""
        depth = 1
        while depth and self._fill():
            end = len(self._data) - (0 if self._ended else 32)
            for found in _BRACES.finditer(self._data, self._at):
                if found.start() >= end:
                    break
                self._at = found.end()
                depth += (found[0] == b"{") - (found[0] == b"}")
                if found[1]:
                    self._take(int(found[1]))
                if found[1] or not depth:
                    end = 0
                    break
            self._at = max(self._at, end)

    def _take(self, size: int) -> bytes:
        parts = []
        while size > 0 and self._fill():
            parts.append(self._data[self._at : self._at + size])
            self._at += len(parts[-1])
            size -= len(parts[-1])
        return b"".join(parts)

    def _fill(self) -> bool:
        """Have a whole token at hand, and say whether any is left."""
        if not self._ended and len(self._data) - self._at <= _MARGIN:
            more = self._stream.read(_CHUNK)
            self._data, self._at, self._ended = self._data[self._at :] + more, 0, not more
        return self._at < len(self._data)


def unescaped(text: bytes) -> bytes:
    """The bytes that a token of text stands for."""
    text = text.translate(None, b"\r\n")
    if b"\\" not in text:
        return text
    for escape, code in (b"\\\\", b"\\x5c"), (b"\\{", b"{"), (b"\\}", b"}"), (b"\\'", b"\\x"):
        text = text.replace(escape, code)
    return text.decode("unicode_escape").encode("latin-1")
