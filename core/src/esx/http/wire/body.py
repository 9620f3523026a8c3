"""Read a reply's body, in bounded memory."""

import io
import zlib
from collections.abc import Iterator
from http.client import HTTPResponse, IncompleteRead

_BLOCK = 256 * 1024


def read(reply: HTTPResponse, encoding: str, limit: int) -> bytes | None:
    """The decompressed body, or None as soon as it proves to be over the limit."""
    if (reply.length or 0) > limit:
        return None
    blocks = _blocks(reply)
    for coding in reversed(encoding.lower().replace(",", " ").split()[:4]):
        if coding in ("gzip", "x-gzip", "deflate"):
            blocks = _inflated(blocks)
        elif coding in ("br", "zstd", "compress"):
            raise ValueError(f"the reply is compressed with {coding}, which esx cannot read")
    body = io.BytesIO()
    for block in blocks:
        if body.tell() + len(block) > limit:
            return None
        body.write(block)
    return body.getvalue()


def _blocks(reply: HTTPResponse) -> Iterator[bytes]:
    while block := reply.read(_BLOCK):
        yield block
    if reply.length:
        raise IncompleteRead(b"", reply.length)


def _inflated(blocks: Iterator[bytes]) -> Iterator[bytes]:
    stream = None
    for block in blocks:
        while block:
            if stream is None:
                # Servers disagree on whether "deflate" has a zlib header.
                has_header = block[0] == 0x1F or block[0] & 0x0F == zlib.DEFLATED
                stream = zlib.decompressobj(zlib.MAX_WBITS + 32 if has_header else -zlib.MAX_WBITS)
            elif stream.eof:
                if block[0] != 0x1F:  # Padding, not another gzip member.
                    break
                stream = zlib.decompressobj(zlib.MAX_WBITS + 16)
            yield stream.decompress(block, _BLOCK)
            block = stream.unused_data if stream.eof else stream.unconsumed_tail
    if stream:
        yield stream.flush()
        if not stream.eof:
            raise IncompleteRead(b"")
