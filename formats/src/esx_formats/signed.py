"""What a signature encloses (PKCS #7): a signed mail's content, or a file such as a.pdf.p7m."""

import re

from asn1crypto.cms import ContentInfo

from esx import Parsed, hookimpl
from esx.formats import File, read_attachment, types

_MIME_HEADERS = rb"(?i)(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+){0,50}?content-type:"


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    envelope = ContentInfo.load(content.stream.read())
    if envelope["content_type"].native != "signed_data":
        content.collector.warn_unreadable("it is encrypted", "only its recipient's key opens it")
        return Parsed()
    # A signature by itself, or a list of certificates, encloses nothing.
    if isinstance(data := envelope["content"]["encap_content_info"]["content"].native, bytes):
        header = types.MAIL if re.match(_MIME_HEADERS, data[:16384]) else ""
        read_attachment(content.collector, re.sub(r"(?i)\.p7m$", "", content.name), data, header)
    return Parsed()
