"""A message gives its body and attachments, however it was wrapped on the way."""

import base64
import binascii
import struct
import zipfile
from datetime import datetime
from email.message import EmailMessage

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from formats.documents import job, pdf, read
from formats.peer import VERSION
from support.downloads import maven_artifact
from support.programs import posix_only

HEAD = b"From: ann@example.org\nSubject: Harbour\nMIME-Version: 1.0\n"


def mail(kind, body, headers=b""):
    return HEAD + headers + b"Content-Type: " + kind + b"\n\n" + body


def in_base64(kind, data):
    return mail(kind, base64.encodebytes(data), b"Content-Transfer-Encoding: base64\n")


@pytest.fixture(scope="module")
def signer():
    key = rsa.generate_private_key(65537, 1024)
    name = x509.Name.from_rfc4514_string("CN=Ann")
    start, end = datetime(2020, 1, 1), datetime(2040, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    return builder.sign(key, hashes.SHA256()), key


def signed(data, signer, encoding=Encoding.DER, options=()):
    builder = pkcs7.PKCS7SignatureBuilder().set_data(data).add_signer(*signer, hashes.SHA256())
    return builder.sign(encoding, [pkcs7.PKCS7Options.Binary, *options])


@pytest.mark.parametrize(
    "kind",
    [
        b"application/pkcs7-mime; smime-type=signed-data; name=smime.p7m",
        b"application/x-pkcs7-mime",
        b"application/octet-stream; name=smime.p7m",
    ],
)
def test_signed_mail_gives_its_body_and_attachments(signer, kind):
    inner = EmailMessage()
    inner.set_content("dredging")
    inner.add_attachment(pdf("attached"), "application", "pdf", filename="terms.pdf")
    parsed = read(in_base64(kind, signed(inner.as_bytes(), signer)))
    assert parsed.text.endswith("Harbour\ndredging\nterms.pdf\nattached")
    assert parsed.warning is None
    assert parsed.sections[-1].heading.startswith("terms.pdf")


def test_a_signed_file_is_read_and_a_signature_adds_nothing(signer):
    assert read(signed(pdf("invoice"), signer), "a.pdf.p7m").text == "invoice"
    detached = signed(b"plain", signer, Encoding.SMIME, [pkcs7.PKCS7Options.DetachedSignature])
    parsed = read(HEAD + detached.replace(b"plain", b"\r\nplain"))
    assert (parsed.text.split()[-2:], parsed.warning) == (["Harbour", "plain"], None)


def test_encrypted_mail_says_so(signer):
    builder = pkcs7.PKCS7EnvelopeBuilder().set_data(b"secret").add_recipient(signer[0])
    data = in_base64(b"application/pkcs7-mime", builder.encrypt(Encoding.DER, []))
    assert "encrypted" in read(data).warning


def attribute(level, name, value):
    return struct.pack("<BHHI", level, name, 6, len(value)) + value + b"\0\0"


def properties(*values):
    listed = (
        struct.pack("<HHII", kind, key, 1, len(value)) + value + bytes(-len(value) % 4)
        for key, kind, value in values
    )
    return struct.pack("<I", len(values)) + b"".join(listed)


def winmail(*attributes):
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(attributes)


WINMAIL = winmail(
    attribute(1, 0x9007, struct.pack("<II", 1251, 0)),
    attribute(1, 0x9003, properties((0x1013, 0x102, b"<p>rich <b>body</b>"))),
    attribute(2, 0x9002, bytes(14)),
    attribute(2, 0x8010, "акт.txt\0".encode("cp1251")),
    attribute(2, 0x800F, b"thirty days"),
    attribute(2, 0x9002, bytes(14)),
    attribute(
        2,
        0x9005,
        properties(
            (0x3707, 0x1F, "Earlier\0".encode("utf-16-le")),
            (0x3701, 0x0D, bytes(16) + winmail(attribute(1, 0x800C, b"forwarded\0"))),
        ),
    ),
)


def test_winmail_gives_its_body_attachments_and_inner_message():
    parsed = read(in_base64(b"application/ms-tnef; name=winmail.dat", WINMAIL))
    assert parsed.text.endswith("Harbour\nrich body\nакт.txt\nthirty days\nEarlier\nforwarded")
    assert [each.heading for each in parsed.sections] == ["акт.txt", "Earlier"]
    assert "limits.archive_depth" in read(WINMAIL, job=job({"archive_depth": 0})).warning
    assert "damaged" in read(WINMAIL[:-30]).warning


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    ("parameters", "body", "text"),
    [
        (
            b"format=flowed; delsp=yes",
            b"example.org/moor \ning is  \ndue",
            "example.org/mooring is due",
        ),
        (b'Format="Flowed"', b"> one \n> two \nthree\n-- \nAnn", "> one two \nthree\n-- \nAnn"),
        (b"format=fixed", b"one \ntwo", "one \ntwo"),
    ],
)
def test_flowed_lines_are_joined(parameters, body, text, line_end):
    data = mail(b"text/plain; " + parameters, body).replace(b"\n", line_end)
    assert read(data).text.endswith(f"Harbour\n{text}")


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("gb2312", "gbk", "會議紀要"),
        ("x-sjis", "cp932", "①請求書"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("utf-7", "utf-7", "Déjà vu"),
        ("unknown-8bit", "utf-8", "Déjà vu"),
    ],
)
def test_a_charset_label_means_what_mail_programs_take_it_for(label, encoding, text):
    word = f"To: =?{label}?B?{base64.b64encode(text.encode(encoding)).decode()}?=\n"
    data = mail(f"text/plain; charset={label}".encode(), text.encode(encoding), word.encode())
    assert read(data).text.count(text) == 2


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_an_apple_mail_file_is_a_message_without_its_flags(line_end):
    message = mail(b"text/plain", b"at dawn")
    data = b"%-10d\n%s<?xml?>\n<plist><key>flags</key></plist>" % (len(message), message)
    parsed = read(data.replace(b"\n", line_end), "1.emlx")
    assert parsed.title == "Harbour"
    assert parsed.text.endswith("Harbour\nat dawn")


def test_a_message_in_base64_and_a_uuencoded_file_are_decoded():
    body = b"see\nbegin 644 a.txt\n" + binascii.b2a_uu(b"enclosed") + b"`\nend\n"
    parsed = read(in_base64(b"message/rfc822", mail(b"text/plain", body)))
    assert parsed.text.split()[-3:] == ["see", "a.txt", "enclosed"]


def test_a_body_with_pictures_is_not_repeated_as_plain_text():
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", "Harbour"
    message.set_content("dredging")
    message.add_alternative("<p>dredging", subtype="html")
    message.get_payload()[1].add_related(b"GIF89a", "image", "gif")
    assert read(message.as_bytes()).text.count("dredging") == 1


def test_each_message_of_an_mbox_is_a_section():
    line = b"From ann@example.org Mon Mar  4 10:00:00 2024\n"
    first = mail(b"text/plain", b"one\n\nFrom here: on\n>From there\n")
    parsed = read(line + first + line + mail(b"text/plain", b"two").replace(b"Harbour", b"Quay"))
    assert "From here: on\nFrom there" in parsed.text
    assert [each.heading for each in parsed.sections] == ["Harbour", "Quay"]
    assert parsed.text[parsed.sections[1].offset :].endswith("Subject: Quay\ntwo")


def test_a_signed_outlook_message_gives_its_body_and_attachments(corpus):
    parsed = read((corpus.parent / "inputs/N18/signed.msg").read_bytes())
    assert "dredging contract" in parsed.text
    assert parsed.warning is None


def test_an_outlook_store_gives_each_message_as_a_section(corpus):
    data = (corpus / "more/testPST_variousBodyTypes.pst").read_bytes()
    parsed = read(data)
    assert (parsed.media_type, parsed.warning) == ("application/vnd.ms-outlook-pst", None)
    assert "Forwarded RTF" in parsed.text
    assert any(each.heading.endswith("FW: original email") for each in parsed.sections)
    assert "limits.archive_members" in read(data, job=job({"archive_members": 2})).warning
    assert "damaged" in read(data[:30_000]).warning


@posix_only("libpff's build for Windows hides the function that opens such a message")
def test_a_message_attached_to_another_in_an_outlook_store_is_read():
    jar = maven_artifact(f"org.apache.tika:tika-parser-microsoft-module:{VERSION}:jar:tests")
    with zipfile.ZipFile(jar) as files:
        parsed = read(files.read("test-documents/testPST.pst"))
    assert "Subject: First email" in parsed.text
    assert "This is a docx attachment." in parsed.text
    assert parsed.warning is None


def parts(kind, *bodies):
    return mail(kind + b"; boundary=x", b"--x\n" + b"\n--x\n".join(bodies) + b"\n--x--\n")


def test_the_plain_body_is_read_if_the_html_one_is_only_a_picture():
    page = b"Content-Type: text/html\n\n<style>p {}</style><img src=cid:a>"
    assert read(parts(b"multipart/alternative", b"\nInvoice 4711", page)).text.endswith("4711")


def test_a_bounce_tells_who_was_not_reached_and_why():
    report = b"Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx\n\n"
    report += b"Final-Recipient: rfc822; lost@example.org\nDiagnostic-Code: 550 mailbox full\n"
    text = read(parts(b"multipart/report", b"\nSorry", report)).text
    assert "lost@example.org" in text
    assert "mailbox full" in text


def test_an_attachments_name_may_be_in_raw_utf8():
    attached = 'Content-Disposition: attachment; filename="Büro.txt"\n\nplan'.encode()
    assert read(parts(b"multipart/mixed", attached)).text.endswith("Büro.txt\nplan")


def test_a_space_after_the_transfer_encoding_leaves_no_base64():
    data = mail(b"text/plain", b"aGVsbG8gd29ybGQ=", b"Content-Transfer-Encoding: base64 \n")
    assert read(data).text.endswith("hello world")


def test_a_pst_without_its_library_says_what_to_install(monkeypatch):
    monkeypatch.setattr("esx.formats.optional.load", lambda name: None)
    parsed = read(b"!BDN\0\0\0\0SM" + bytes(600), "mail.pst")
    assert "libpff-python" in parsed.warning
    assert "needs:pypff" in parsed.traits


def test_a_subject_that_names_a_file_is_still_the_title():
    data = mail(b"text/plain", b"See").replace(b"Harbour", b"Re: offer.docx")
    assert read(data, "a.eml").title == "Re: offer.docx"


@pytest.mark.parametrize(
    ("label", "codec"), [("utf-16", "utf-16"), ("iso-2022-jp", "iso2022_jp_ext")]
)
def test_a_bodys_charset_has_narrow_kana_and_spoils_no_header(label, codec):
    head = f"From: a@b.example\nMIME-Version: 1.0\nContent-Type: text/plain; charset={label}\n"
    data = f"{head}Content-Transfer-Encoding: base64\n\n".encode() + base64.b64encode(
        "ﾃｽﾄ".encode(codec)
    )
    assert read(data).text == "From: a@b.example\nﾃｽﾄ"


@pytest.mark.parametrize(
    "said",
    ["From here on 10:30 in 2024\nwe dredge", "From 9:00 to 10:30 in 2024\nRoom: 4", "From Kiel"],
)
def test_a_line_of_the_text_does_not_start_a_message_of_an_mbox(said):
    line = b"From ann@example.org Mon Mar  4 10:00:00 2024\n"
    first = line + mail(b"text/plain", f"one\n\n{said}\n\n".encode())
    parsed = read(first + first.replace(b"Harbour", b"Quay"))
    assert parsed.text.count(said) == 2
    assert [each.heading for each in parsed.sections] == ["Harbour", "Quay"]


@pytest.mark.parametrize("date", [b"Mon, 04 Mar 2024 10:00:00 GMT", b"2024-03-04 10:00:00", b""])
def test_an_mbox_is_split_whatever_form_its_dates_have(date):
    start = b"From - %s\nStatus: RO\nDKIM-Signature: a\n b\n" % date
    first = start + mail(b"text/plain", b"one\n")
    parsed = read(first + first.replace(b"Harbour", b"Quay"), "a.mbox")
    assert [each.heading for each in parsed.sections] == ["Harbour", "Quay"]


@pytest.mark.parametrize(
    ("coding", "body", "text"),
    [
        (b"base64", b"SGFyYm91cg==\nIHRpZGVz\n", "Harbour tides"),
        (b"base64", b"SGFyYm91cg==\n\nSent to the list", "Harbour\nSent to the list"),
        (b"base64", b"dGlkZXMh\r\n-- \r\nList", "tides!\n-- \nList"),
        (b"base64", b" dGlk \n ZXMh\nSGFyYm91cg", "tides!Harbour"),
        (b"Quoted-Printable", b"Har= \r\nbour caf=C3=A9 \xc3\xa9", "Harbour café é"),
    ],
)
def test_a_body_that_was_added_to_on_the_way_is_whole(coding, body, text):
    headers = b"Content-Transfer-Encoding: %s\n" % coding
    parsed = read(mail(b"text/plain; charset=utf-8", body, headers))
    assert parsed.text.endswith(f"Subject: Harbour\n{text}")


def test_an_empty_title_does_not_swallow_the_body():
    assert read(mail(b"text/html", b"<head><title/></head><p>dredging")).text.endswith("dredging")


def test_a_copy_of_the_body_for_one_program_is_left_out():
    kinds = b"text/plain", b"text/x-amp-html", b"text/html"
    parts = b"".join(b"--b\nContent-Type: %s\n\ndredging\n" % kind for kind in kinds)
    parsed = read(mail(b"multipart/alternative; boundary=b", parts + b"--b--"))
    assert parsed.text.count("dredging") == 1


def test_an_attachment_without_a_name_does_not_take_the_place_of_the_body():
    parts = b"--b\n\nSee the list\n--b\nContent-Disposition: attachment\n\nberths\n--b--\n"
    text = read(mail(b"multipart/alternative; boundary=b", parts), "a.eml").text
    assert text.endswith("See the list\nberths")
