from email.message import EmailMessage
from pathlib import Path

import pytest

from formats.documents import job, pdf, read, zipped


def message(subject="Café ledger", body="Déjà vu"):
    mail = EmailMessage()
    mail["From"], mail["To"] = "Zoë Writer <zoe@example.org>", "quay@example.org"
    mail["Subject"], mail["Date"] = subject, "Thu, 4 Mar 2021 05:06:00 +0100"
    mail.set_content(body, charset="latin-1")
    return mail


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_mail_gives_headers_one_body_and_attachments(line_end):
    mail = message()
    mail.add_alternative("<p>Déjà <b>vu</b></p>", subtype="html")
    archive = zipped({"a.pdf": pdf("attached")})
    mail.add_attachment(archive, "application", "octet-stream", filename="reçu.bin")
    mail.add_attachment(message("forwarded", "inner"))
    parsed = read(mail.as_bytes().replace(b"\n", line_end))
    assert (parsed.media_type, parsed.title) == ("message/rfc822", "Café ledger")
    assert (parsed.author, parsed.date) == ("Zoë Writer <zoe@example.org>", "2021-03-04T04:06:00Z")
    assert {"quay@example.org", "reçu.bin", "attached", "forwarded", "inner"} <= {
        *parsed.text.split()
    }
    assert parsed.text.count("Déjà vu") == 1


def test_an_unreadable_attachment_is_named_and_the_rest_kept():
    mail = message()
    mail.add_attachment(b"%PDF-1.4\n\0\1", "application", "pdf", filename="broken.pdf")
    mail.add_attachment("after", filename="next.txt")
    parsed = read(mail.as_bytes())
    assert parsed.warning.startswith("broken.pdf: cannot be read")
    assert "unread" in parsed.traits
    assert "after" in parsed.text


def test_every_message_of_an_mbox_is_read():
    mails = (message(body=body).as_bytes(unixfrom=True) for body in ("first", "second"))
    parsed = read(b"\n".join(mails))
    assert parsed.media_type == "application/mbox"
    assert {"first", "second"} <= set(parsed.text.split())


def test_forwarded_messages_count_as_levels():
    outer = message()
    outer.add_attachment(message(body="inner"))
    parsed = read(outer.as_bytes(), job=job({"archive_depth": 0}))
    assert "limits.archive_depth" in parsed.warning
    assert "inner" not in parsed.text


def test_an_outlook_message_gives_its_rtf_body_attachments_and_inner_message():
    parsed = read((Path(__file__).with_name("samples") / "message.msg").read_bytes())
    assert (parsed.media_type, parsed.title) == ("application/vnd.ms-outlook", "Café ledger")
    assert (parsed.author, parsed.date) == ("Zoë Writer", "2021-03-04T05:06:00Z")
    expected = {"Harbour", "brûlée", "tides.pdf", "attached", "forwarded", "inner", "page"}
    assert expected <= set(parsed.text.split())


def test_a_message_with_no_extension_is_known_behind_long_signatures():
    seals = b"Received: by a\nARC-Seal: i=1;\n" + b"\tb=%s\n" % (b"x" * 70) * 80
    parsed = read(seals + message().as_bytes(), "1700000000.M1P2.host")
    assert (parsed.title, parsed.text.split()[-2:]) == ("Café ledger", ["Déjà", "vu"])


def test_a_message_that_thunderbird_has_deleted_is_left_out_of_its_mbox():
    box = b"".join(
        b"From - Thu Mar 04 05:06:00 2021\nX-Mozilla-Status: %s\n%s\n"
        % (status, message(subject).as_bytes())
        for status, subject in [(b"0001", "read"), (b"0009", "deleted"), (b"8000", "new")]
    )
    assert [each.heading for each in read(box, "Inbox").sections] == ["read", "new"]
