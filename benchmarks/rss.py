"""Poll many feeds on loopback hosts, beside a plain `feedparser.parse(url)` loop."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from email.utils import formatdate
from xml.sax.saxutils import escape

from benchmarks.harness import Row, at_most, esx_command, faster, measure, scratch, texts
from support.site import Site

HOSTS = 20
ENTRIES = 20
PEER = "feedparser loop"
LOOP = """
import sys, feedparser
print(sum(len(feedparser.parse(url).entries) for url in open(sys.argv[1]).read().split()))
"""
# `map` runs for every entry that is parsed, and leaves a mark for each.
WITNESS = """
import esx

@esx.hookimpl
def map(document):
    with open({path!r}, "a") as marks:
        marks.write(".")
"""


def paragraphs(text: str, page: str) -> str:
    lines = text.splitlines()
    return "".join(
        f'<p>{" ".join(lines[start : start + 5])} <a href="{page}#{start}">More</a></p>\n'
        for start in range(0, len(lines), 5)
    )


def feed(number: int, prose: Iterator[str]) -> bytes:
    """In turn: news with summaries, a blog with full text, and Atom."""
    entries = []
    for entry, text in enumerate(itertools.islice(prose, ENTRIES)):
        page, moment = f"https://example.org/{number}/{entry}", 1_700_000_000 + 3600 * entry
        title, summary = " ".join(text[:60].split()), escape(paragraphs(text[:300], page))
        if number % 3 == 2:
            date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
            entries.append(
                f'<entry><id>{page}</id><title>{title}</title><link href="{page}"/>'
                f'<updated>{date}</updated><author><name>Ann</name></author><category term="a"/>'
                f'<content type="html">{escape(paragraphs(text, page))}</content></entry>'
            )
            continue
        full = f"<content:encoded><![CDATA[{paragraphs(text, page)}]]></content:encoded>"
        entries.append(
            f"<item><guid>{page}</guid><title>{title}</title><link>{page}</link>"
            f"<pubDate>{formatdate(moment, usegmt=True)}</pubDate><author>a@example.org</author>"
            f"<category>a</category><description>{summary}</description>"
            f"{full if number % 3 else ''}</item>"
        )
    body = f"<title>Feed {number}</title>{''.join(entries)}"
    if number % 3 == 2:
        return f'<feed xmlns="http://www.w3.org/2005/Atom">{body}</feed>'.encode()
    module = 'xmlns:content="http://purl.org/rss/1.0/modules/content/"'
    return f'<rss version="2.0" {module}><channel>{body}</channel></rss>'.encode()


def run(scale: float) -> Iterator[Row]:
    count, prose = max(3, round(500 * scale)), texts(2000)
    feeds = {f"/{number}.xml": feed(number, prose) for number in range(count)}
    delay = 0.0

    def answer(request):
        time.sleep(delay)
        return feeds[request.path]

    with scratch() as place, ExitStack() as stack:
        hosts = [stack.enter_context(Site({"*": answer}, etag=True)) for _ in range(HOSTS)]
        urls = [host.url + path for host, path in zip(itertools.cycle(hosts), feeds)]
        listing, opml = place.path / "urls.txt", place.path / "feeds.opml"
        listing.write_text("\n".join(urls))
        outlines = "".join(f'<outline xmlUrl="{url}"/>' for url in urls)
        opml.write_text(f"<opml><body>{outlines}</body></opml>")
        crawl = esx_command("crawl", "--connector", "rss", opml, "--to", "local", "--json")

        for delay, times, work in ((0.2, 10, "answering after 200 ms"), (0.0, 2, "with no delay")):
            theirs = measure([sys.executable, "-c", LOOP, listing], repeat=1 if delay else 3)
            ours = measure(crawl, env=place.env, before=place.reset)
            assert json.loads(ours.stdout)["indexed"] == int(theirs.stdout) == count * ENTRIES
            note = "esx also writes the local index"
            work = f"{count} feeds, {work}"
            yield Row(work, PEER, theirs.seconds, ours.seconds, "s", faster(times), note)

        again = measure(crawl, env=place.env)
        yield Row("Second poll", PEER, theirs.seconds, again.seconds, "s")
        written = json.loads(again.stdout)["indexed"]
        yield Row("Second poll: written", None, None, written, "entries", at_most(0))

        marks, witness = place.path / "marks", place.path / "witness.py"
        witness.write_text(WITNESS.format(path=str(marks)))
        measure([*crawl, "--plugin", witness], env=place.env, repeat=1)
        assert marks.stat().st_size == count * ENTRIES
        measure([*crawl, "--plugin", witness], env=place.env, repeat=1)
        parsed = marks.stat().st_size - count * ENTRIES
        yield Row("Second poll: parsed", None, None, parsed, "entries", at_most(0))
