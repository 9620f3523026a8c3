import errno
import io

import pytest

from esx import Content, Resource, parse
from formats.documents import job, pdf, read, stream


def test_pages_notes_fields_links_bookmarks_and_attachments_are_read():
    objects = [
        "<</Title(Ledger)/Author<FEFF005A006F00EB>"
        "/Keywords(a; b)/ModDate(D:20210304050600+02'00')>>",
        "<</First 6 0 R/Last 6 0 R>>",
        "<</Title(bookmark)/Parent 5 0 R>>",
        stream(b"attached"),
    ]
    data = pdf(
        "first",
        "a well-\nknown hyphen",
        objects=objects,
        trailer="/Info 4 0 R",
        catalog="/Outlines 5 0 R"
        "/Names<</EmbeddedFiles<</Names[(a)<</F(a.txt)/EF<</F 7 0 R>>>>]>>>>",
        page="/Annots[<</Subtype/Text/Contents(sticky)>><</Subtype/Widget/FT/Tx/T(f)/V(typed)>>"
        "<</Subtype/Link/A<</S/URI/URI(urn:target)>>>>]",
    )
    parsed = read(data)
    expected = {"first", "wellknown", "sticky", "typed", "urn:target", "bookmark", "attached"}
    assert expected <= set(parsed.text.split())
    assert (parsed.title, parsed.author, parsed.keywords) == ("Ledger", "Zoë", ["a", "b"])
    assert (parsed.date, parsed.warning) == ("2021-03-04T03:06:00Z", None)


@pytest.mark.parametrize(
    ("written", "date"),
    [
        ("D:2021", "2021-01-01T00:00:00"),
        ("D:20210304050607Z00'00'", "2021-03-04T05:06:07Z"),
        ("D:20211399", None),
        ("D:00000000000000", None),
        ("yesterday", None),
    ],
)
def test_a_date_is_iso_8601_or_absent(written, date):
    data = pdf("x", objects=[f"<</CreationDate({written})>>"], trailer="/Info 4 0 R")
    assert read(data).date == date


def test_an_encrypted_pdf_is_indexed_with_a_warning():
    lock = f"<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"
    parsed = read(pdf("x", objects=[lock], trailer="/Encrypt 4 0 R/ID[<00><00>]"))
    assert (parsed.media_type, parsed.text) == ("application/pdf", "")
    assert parsed.traits == {"unread", "encrypted"}
    assert "encrypted" in parsed.warning


def test_a_blank_page_is_not_a_scan():
    parsed = read(pdf("words", b""))
    assert (parsed.warning, parsed.traits) == (None, frozenset())


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_failing_disk_is_not_taken_for_damage():
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if size < 0 or self.tell() + size > 20_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

        def readinto(self, buffer):
            data = self.read(len(buffer))
            memoryview(buffer).cast("B")[: len(data)] = data
            return len(data)

    class OnFailingDisk(Content):
        def open(self):
            return Failing(self.data)

    with pytest.raises(OSError, match="Input/output"):
        parse(OnFailingDisk(Resource("a.pdf"), data=pdf(*["page"] * 300)), job())
