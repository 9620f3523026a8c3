"""Properties of the hand-written reply parser, on generated replies that are the same each run."""

import gzip
import io
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from esx.http.transport import FAULTS
from esx.http.wire import body as bodies
from esx.http.wire.reply import Reply

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=150)

NEXT_REPLY = b"HTTP/1.1 200 OK\r\n\r\n"
LIMIT = 10_000
names = st.text("abcXYZ019-_", min_size=1, max_size=8).map("X-".__add__)
values = st.text('abc XYZ09,;:="/\xe9\xff', max_size=20).map(str.strip)


class Stream(io.BufferedReader):
    """Stays open after its reply, to show how much was consumed."""

    def close(self):
        pass


def begin(kind, data, method="GET"):
    stream = Stream(io.BytesIO(data))
    reply = kind(SimpleNamespace(makefile=lambda mode: stream), method=method)
    reply.begin()
    return reply, stream


def read(data, method="GET"):
    reply, _ = begin(Reply, data, method)
    return bodies.read(reply, reply.fields.get("content-encoding", ""), LIMIT)


@st.composite
def replies(draw, framings=("length", "chunked", "close"), statuses=(200, 204, 301, 304, 404, 503)):
    framing = draw(st.sampled_from(framings))
    status = draw(st.sampled_from(statuses))
    pieces = draw(st.lists(st.binary(min_size=1, max_size=30), max_size=4))
    fields = draw(st.lists(st.tuples(names, values), max_size=5))
    if connection := draw(st.sampled_from([None, "close", "Keep-Alive"])):
        fields.append(("Connection", connection))
    body = b"".join(pieces)
    if status in (204, 304):
        body = b""
    elif framing == "length":
        fields.append(("Content-Length", str(len(body))))
    elif framing == "chunked":
        fields.append(("Transfer-Encoding", "chunked"))
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    end = draw(st.sampled_from(["\r\n", "\n"]))
    lines = [f"HTTP/1.{draw(st.sampled_from('01'))} {status} {draw(values)}"]
    lines += [f"{name}: {value}" for name, value in draw(st.permutations(fields))]
    interim = draw(st.sampled_from(["", f"HTTP/1.1 100 Continue{end}{end}"]))
    return (interim + end.join(lines) + end + end).encode("latin-1"), body


@repeatable
@given(replies())
def test_a_valid_reply_is_read_as_http_client_reads_it(sent):
    data = b"".join(sent) + NEXT_REPLY
    (ours, our_stream), (theirs, their_stream) = begin(Reply, data), begin(HTTPResponse, data)
    assert (ours.status, ours.reason) == (theirs.status, theirs.reason)
    assert ours.fields == {name.lower(): theirs.getheader(name) for name in theirs.headers}
    assert ours.will_close == theirs.will_close
    assert bodies.read(ours, "", LIMIT) == theirs.read()
    assert our_stream.read() == their_stream.read()


@repeatable
@given(replies())
def test_a_reply_to_head_has_no_body_whatever_its_headers_say(sent):
    reply, stream = begin(Reply, sent[0] + NEXT_REPLY, "HEAD")
    assert bodies.read(reply, "", LIMIT) == b""
    assert stream.read() == NEXT_REPLY


@repeatable
@given(replies(framings=("length", "chunked"), statuses=(200,)))
def test_a_reply_that_is_cut_short_never_passes_for_a_shorter_one(sent):
    data = b"".join(sent)
    whole = read(data)
    for length in range(len(data)):
        try:
            assert read(data[:length]) == whole
        except FAULTS:
            continue


def test_a_negative_chunk_size_does_not_lift_the_limit_on_size():
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n"
    reply, stream = begin(Reply, head + b"a" * 100 * LIMIT)
    with pytest.raises(FAULTS):
        bodies.read(reply, "", LIMIT)
    assert stream.tell() == len(head)


damage = st.binary(max_size=4) | st.sampled_from(
    [
        *(b"\r\n", b"\n ", b":", b"-", b"9" * 30, b"\xb2", b"\r\n\r\n", b"\r\n-1\r\n"),
        *(b"\r\nContent-Length: -1\r\n", b"\r\nContent-Encoding: gzip\r\n"),
        *(b"\r\nContent-Encoding: deflate\r\n", b"\r\nTransfer-Encoding: chunked\r\n"),
    ]
)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), damage), min_size=1, max_size=4)


def damaged(data, edits):
    for place, removed, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    return data


@settings(repeatable, max_examples=400)
@given(replies(), edits)
def test_a_damaged_reply_ends_in_a_body_or_a_known_fault(sent, edits):
    try:
        body = read(damaged(b"".join(sent), edits))
    except FAULTS:
        return
    assert body is None or len(body) <= LIMIT


@repeatable
@given(st.binary(max_size=40), st.integers(0, 600), st.just([]) | edits)
def test_a_compressed_body_is_whole_or_refused(piece, repeats, edits):
    text = piece * repeats
    packed = damaged(gzip.compress(text, mtime=0), edits)
    try:
        body = read(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + packed)
    except FAULTS:
        assert edits
        return
    if not edits:
        assert body == (text if len(text) <= LIMIT else None)
    elif packed.startswith(b"\x1f\x8b"):
        assert body in (text, None)
