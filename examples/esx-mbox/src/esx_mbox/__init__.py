"""Index every message in a folder of mbox files."""

import email
import hashlib
import mailbox
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import esx
from esx import Content, Document, Job, Resource, Skipped, hookimpl


class Settings(esx.Settings, frozen=True):
    spam: Annotated[bool, esx.setting("Also index messages that are flagged as spam.")] = False


plan = esx.Plan(
    index=esx.IndexPlan({"properties": {"date": {"type": "date"}}}),
    layout=esx.Layout(title=("subject",), text=("body",)),
)


@hookimpl
def discover(source: str) -> Iterator[Resource | Skipped]:
    # iterdir raises on an unreadable folder; glob would report it as empty.
    for path in Path(source).iterdir():
        if path.suffix.lower() == ".mbox":
            stat = path.stat()
            yield Resource(str(path), version=f"{stat.st_mtime_ns}-{stat.st_size}")
        else:
            yield Skipped("not an .mbox file", str(path))


@hookimpl
def extract(content: Content, job: Job) -> Iterator[Document]:
    with closing(mailbox.mbox(content.path, create=False)) as box:
        for key in box.iterkeys():
            raw = box.get_bytes(key)
            mail = email.message_from_bytes(raw)
            if mail["X-Spam-Flag"] == "YES" and not job.settings.spam:
                continue
            # esx reads single messages itself: their encodings, HTML and attachments.
            parsed = esx.parse(Content(Resource("message.eml"), raw), job)
            if parsed.warning:
                content.warn(parsed.warning)
            # Not the key, which shifts when an earlier message is deleted.
            name = mail["Message-ID"] or hashlib.sha256(raw).hexdigest()
            fields = {
                "subject": parsed.title,
                "sender": parsed.author,
                "date": parsed.date,
                "body": parsed.text,
            }
            yield Document(f"{content.name}/{name}", fields)
