"""How much of each page's source reaches `body`, and how much else, on sites that generators built.

A body's word is foreign if the page's source lacks it, or has it less often. That counts every
word of a menu, footer or button, and a table of contents that repeats the headings.
"""

import hashlib
import html
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.generators import BUILDERS, Pages
from benchmarks.harness import Row, at_least, at_most, esx_command, measure, scratch, texts
from esx import Job, parse_html
from esx.formats import TextCollector
from esx_web import page
from esx_web.settings import WebSettings
from support.downloads import cached
from support.site import Site

# Generators make ids of headings, so these look like the names of a page's furniture.
TITLES = ("Overview", "Navigation", "Cookies", "Footer")
PAGE = """# {title}

{0} **{1}** and [{2}](index.md), with `{3}`.

## Sidebar

{4}

- {5}
- [{6}](index.md)

## Menu

| Port | Depth | Fee |
|---|---|---|
| {7} | | 12 |
| {8} | 4 | 30 |

### Cookie consent

> {9}

```python
# {10}
def berth(ship):
    return ship.length
```

## Header

1. [{11}](index.md)
2. [{12}](index.md)

{13}
"""

# The pages, the content area, and the menus within that. `all.html` repeats the other pages.
MANUALS = {
    "Apache httpd": (
        "apache2-doc/manual/en/**/*.html",
        "#page-content",
        "#quickview,.toplang,.permalink",
    ),
    "Node.js": ("nodejs/api/*.html", "#apicontent", "a.mark"),
    "RDoc": ("ruby-kramdown/rdoc/**/*.html", "main", "a[href='#top'],h1 span,h2 span,h3 span"),
    "GTK-Doc": ("../gtk-doc/html/g*/*.html", ".refentry", "hr"),
}
INLINE_TAG = r"</?(?:a|b|cite|code|dfn|em|i|kbd|samp|span|strong|tt|var)(?:\s[^>]*)?>"


def run(scale: float) -> Iterator[Row]:
    for generator in BUILDERS:
        yield from rows(generator)
    for name in MANUALS:
        yield from manual_rows(name, Path("/usr/share/doc"))


def manual_rows(name: str, root: Path) -> Iterator[Row]:
    """A built manual has no source, so the text of its content area stands in. It may be absent."""
    pattern, area, controls = MANUALS[name]
    shares, foreign, total = [], Counter(), 0
    for path in sorted(root.glob(pattern)):
        data = path.read_bytes()
        if path.stem == "all" or (content := parse_html(data).css_first(area)) is None:
            continue
        for node in reversed(content.css(f"script,style,button,{controls}")):
            node.decompose(recursive=False)
        text = re.sub(r"<[^>]*>", " ", re.sub(INLINE_TAG, "", content.html))
        due = words(html.unescape(text))
        read = page.read(data, {}, "http://site.test/", WebSettings(), TextCollector(Job(), None))
        found = words(read.body.text)
        shares.append(100 * (due & found).total() / due.total())
        foreign, total = foreign + (found - due), total + found.total()
    if shares:
        title = f"{name}, {len(shares)} pages"
        yield Row(f"{title}: words of the worst page", None, None, min(shares), "%", at_least(99))
        note = f"of {total:,}: " + " ".join(word for word, _ in foreign.most_common(12))
        yield Row(f"{title}: foreign", None, None, foreign.total(), "words", at_most(0), note=note)


def rows(generator: str) -> Iterator[Row]:
    pages = sources()
    key = hashlib.sha256(json.dumps([generator, pages]).encode()).hexdigest()[:12]
    root = cached(f"site-{key}", partial(BUILDERS[generator], pages=pages)) / "out"
    bodies = crawl(root, pages)
    shares, foreign = [], Counter()
    for name, source in pages.items():
        due, found = words(re.sub(r"\]\(.*?\)|```\w*|(?m:^\d\.)", " ", source)), words(bodies[name])
        shares.append(100 * (due & found).total() / due.total())
        # Some themes show the language of a code block, which the source does name.
        foreign += found - words(source)
    yield Row(f"{generator}: words of the worst page", None, None, min(shares), "%", at_least(99))
    note = " ".join(list(foreign)[:12])
    yield Row(f"{generator}: foreign words", None, None, foreign.total(), "", at_most(0), note)


def sources() -> Pages:
    phrases = (text.rpartition(" ")[0] for text in texts(60))
    names = ["index", *(title.lower() for title in TITLES[1:])]
    return {
        name: PAGE.format(*(next(phrases) for _ in range(14)), title=title)
        for name, title in zip(names, TITLES, strict=True)
    }


def crawl(root: Path, pages: Pages) -> Pages:
    """Each page's body. It is empty if the crawl did not find the page."""
    routes = {f"/{name}.html": (root / f"{name}.html").read_bytes() for name in pages}
    with scratch() as place, Site(routes) as site:
        routes["/sitemap.xml"] = "\n".join(site.url + path for path in routes)
        export = place.path / "pages.ndjson"
        command = esx_command("crawl", "--connector", "web", f"{site.url}/index.html")
        measure([*command, "--to", export], env=place.env, repeat=1)
        found = [json.loads(line)["_source"] for line in export.read_bytes().splitlines()]
    by_name = {Path(fields["url"]).stem: fields["body"] for fields in found}
    return {name: by_name.get(name, "") for name in pages}


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+|¶", text.lower()))
