"""Seeded properties of the parsers that are our own: none hangs or crashes, whatever the bytes."""

import io
import random
import zipfile
from xml.sax.saxutils import escape, quoteattr

import olefile
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from esx_formats import tags
from esx_formats.number_formats import formatter
from formats.documents import WORD, docx, read, sample, zipped
from formats.test_mail_wrappers import WINMAIL
from formats.test_more_formats import heic, jpeg
from formats.test_office_markup import emf

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
ROUNDS = 40


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 3, 20))):
        at, start = chance.randrange(len(data)), chance.randrange(len(data))
        patch = chance.choice(
            (b"\xff" * 4, bytes(4), chance.randbytes(1), data[start : start + 40])
        )
        data[at : at + len(patch)] = patch[: len(data) - at]
    return bytes(data)


def with_damaged_part(data, chance):
    """Damage inside the container, which would otherwise refuse the file before we see it."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        name = chance.choice([name for name in parts if name.endswith("xml") and parts[name]])
        return zipped(parts | {name: damaged(parts[name], chance)})
    if data.startswith(b"\xd0\xcf"):
        ole = olefile.OleFileIO(copy := io.BytesIO(data))
        name = chance.choice([name for name in ole.listdir() if ole.get_size(name)])
        ole.write_stream(name, damaged(ole.openstream(name).read(), chance))
        return copy.getvalue()
    return damaged(data, chance)[: chance.randrange(len(data) * 2) + 1]


MADE = {"winmail": WINMAIL, "jpeg": jpeg(), "heic": heic(), "emf": emf(("word", 1, 1)) * 2}
KINDS = ("docx", "xlsx", "pptx", "odt", "ods", "fodp", "rtf", "doc", "xls", "ppt.gz")


@pytest.mark.parametrize("name", ["message.msg", *(f"marked.{kind}" for kind in KINDS), *MADE])
def test_a_damaged_file_gives_text_that_can_be_stored(name):
    original, chance = MADE.get(name) or sample(name), random.Random(name)
    changed = 0
    for round in range(ROUNDS * (10 if name.endswith("msg") else 1)):
        damage = with_damaged_part if round % 2 else damaged
        parsed = read(damage(original, chance), name.removesuffix(".gz"), max_chars=5000)
        assert len(parsed.text.encode().decode()) <= 5000
        offsets = [each.offset for each in parsed.sections]
        assert offsets == sorted(set(offsets))
        assert all(offset < len(parsed.text) for offset in offsets)
        changed += parsed != read(original, name, max_chars=5000) if not changed else 0
    assert changed


def test_a_property_that_claims_to_be_an_endless_list_is_passed_over():
    data = sample("letter.doc")
    at = data.index("Café ledger".encode()) - 8
    parsed = read(data[:at] + b"\x00\x10\0\0\xff\xff\xff\xff" + data[at + 8 :])
    assert (parsed.title, parsed.author) == (None, "Zoë Writer")


@seeded
@given(st.text('0#?.,%"\\_*[]$<=>;-/:eEhmsdy @', max_size=20), st.floats(-1e20, 1e20))
def test_any_number_format_shows_any_number(code, value):
    assert isinstance(formatter(code, False)(value), str)


WORDS = st.text("ab é日&<>\"'/]-?=", max_size=6)
TEXT = st.lists(
    WORDS.map(escape)
    | WORDS.map(lambda text: "".join(f"&#{ord(char)};" for char in text))
    | st.sampled_from(["<!-- <w:t>no</w:t> -->", "<?no <w:t>?>", "<![CDATA[<w:t>&amp;]]>"]),
    max_size=3,
).map("".join)


def element(name, value, space, text, children):
    start = f"w:{name}{'' if value is None else f' w:val{space}={space}{quoteattr(value)}'}{space}"
    inside = text + "".join(children)
    return f"<{start}>{inside}</w:{name}{space}>" if inside else f"<{start}/>"


def elements(names, children):
    spaces = st.sampled_from(["", " ", "\n"])
    return st.builds(element, st.sampled_from(names), st.none() | WORDS, spaces, TEXT, children)


def trees(leaves, branches):
    leaf = elements(leaves, st.just([]))
    return st.recursive(
        leaf, lambda inner: elements(branches, st.lists(inner, max_size=4)), max_leaves=12
    )


@seeded
@given(trees(["t", "tab"], ["p", "r", "t"]), st.integers(0, 200))
def test_the_patterns_find_in_any_xml_what_lxml_finds(body, shift):
    # The padding makes a read end somewhere inside the body.
    part = f"<w:d {WORD}>".ljust(2**16 - shift).encode() + f"{body}</w:d>".encode()
    root = etree.fromstring(part, etree.XMLParser(remove_comments=True, remove_pis=True))
    expected = [
        (etree.QName(node).localname, node.values(), node.text or "")
        for node in root.iterdescendants()
    ]
    found = [
        (tag, list(tags.attributes(source).values()), "" if empty else tags.unescape(text))
        for stretch in tags.stretches(io.BytesIO(part))
        for _, tag, source, empty, text in tags.pattern("p|r|t|tab").findall(stretch)
    ]
    assert found == expected


@seeded
@given(trees(["t", "t", "br", "gridSpan", "numId"], ["p", "r", "tr", "tc", "txbxContent", "del"]))
def test_no_nesting_of_tables_and_boxes_loses_or_adds_a_letter(body):
    root = etree.fromstring(
        f"<w:d {WORD}>{body}</w:d>", etree.XMLParser(remove_comments=True, remove_pis=True)
    )
    shown = root.xpath("//w:t[not(ancestor::w:del)]/text()", namespaces=root.nsmap)
    parsed = read(docx(body))
    assert sorted("".join(parsed.text.split())) == sorted("".join("".join(shown).split()))
    assert parsed.warning is None
