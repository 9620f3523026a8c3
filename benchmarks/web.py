"""Whole sites behind nginx on loopback, beside Scrapy and colly. All make 16 requests at a time."""

import itertools
import json
import random
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.harness import (
    Measurement,
    Row,
    Scratch,
    Unavailable,
    at_least,
    at_most,
    esx_command,
    faster,
    measure,
    scratch,
    texts,
)
from support.downloads import cached_venv, go_program, is_root
from support.programs import find

CONCURRENCY = 16
# The Debian package of each manual, and where it puts the pages.
MANUALS = {
    "PostgreSQL manual": ("postgresql-doc", "postgresql-doc-*/html"),
    "Python manual": ("python3-doc", "python3.*/html"),
}
NGINX = """
daemon off; pid nginx.pid; error_log stderr; {user}
events {{}}
http {{
    types {{ text/html html; text/plain txt; application/pdf pdf; }}
    default_type application/octet-stream;
    log_format plain '$status $request_uri';
    access_log access.log plain;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen 127.0.0.1:{port}; root "{root}"; }}
}}
"""
# The same job: follow the site's links, and export each page's title, text and checksum.
SPIDER = """
import hashlib
import scrapy
from scrapy.linkextractors import LinkExtractor

class Site(scrapy.Spider):
    name = "site"
    start_urls = [{url!r}]
    allowed_domains = ["127.0.0.1"]
    links = LinkExtractor()
    custom_settings = dict(
        CONCURRENT_REQUESTS={concurrency}, CONCURRENT_REQUESTS_PER_DOMAIN={concurrency},
        DOWNLOAD_DELAY=0, ROBOTSTXT_OBEY=True, LOG_LEVEL="ERROR", COOKIES_ENABLED=False,
        TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False,
    )

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        title = response.css("title::text").get("")
        seen = response.xpath("//body//text()[not(parent::script or parent::style)]")
        body = " ".join("".join(seen.getall()).split())
        checksum = hashlib.sha256((title + body).encode()).hexdigest()
        yield dict(url=response.url, title=title, body=body, checksum=checksum)
        for link in self.links.extract_links(response):
            if link.url.startswith({url!r}):
                yield scrapy.Request(link.url)
"""
COLLY = "github.com/gocolly/colly/v2@v2.3.0"
COLLECTOR = """
package main

import ("bufio"; "crypto/sha256"; "encoding/json"; "fmt"; "os"; "strconv"; "strings"; "sync")
import "github.com/gocolly/colly/v2"

func main() {
    seed := os.Args[1]
    file, _ := os.Create(os.Args[2])
    concurrency, _ := strconv.Atoi(os.Args[3])
    out := bufio.NewWriter(file)
    var lock sync.Mutex
    c := colly.NewCollector(colly.Async())
    c.IgnoreRobotsTxt = false
    c.Limit(&colly.LimitRule{DomainGlob: "*", Parallelism: concurrency})
    c.OnHTML("a[href]", func(e *colly.HTMLElement) {
        link, _, _ := strings.Cut(e.Request.AbsoluteURL(e.Attr("href")), "#")
        if strings.HasPrefix(link, seed) { c.Visit(link) }
    })
    c.OnHTML("html", func(e *colly.HTMLElement) {
        title := e.DOM.Find("title").First().Text()
        e.DOM.Find("script, style").Remove()
        body := strings.Join(strings.Fields(e.DOM.Find("body").Text()), " ")
        line, _ := json.Marshal(map[string]string{
            "url": e.Request.URL.String(), "title": title, "body": body,
            "checksum": fmt.Sprintf("%x", sha256.Sum256([]byte(title + body))),
        })
        lock.Lock()
        defer lock.Unlock()
        out.Write(append(line, 10))
    })
    c.Visit(seed)
    c.Wait()
    out.Flush()
}
"""


def run(scale: float) -> Iterator[Row]:
    yield large_site(round(100_000 * scale))
    for name, (package, pattern) in MANUALS.items():
        roots = sorted(Path("/usr/share/doc").glob(pattern))
        if not roots:
            raise Unavailable(f"the Debian package {package} is not installed")
        with scratch() as place, nginx(roots[-1].resolve(), place) as url:
            yield from beside_peers(name, url, place, repeat=3 if scale >= 1 else 1)
            yield from recrawl(name, url, place)


def beside_peers(name: str, url: str, place: Scratch, repeat: int) -> Iterator[Row]:
    spider, theirs_file = place.path / "spider.py", place.path / "peer.jsonl"
    spider.write_text(SPIDER.format(url=url, concurrency=CONCURRENCY), encoding="utf-8")
    scrapy = cached_venv("scrapy", ["scrapy"]) / "bin/scrapy"
    colly = go_program("colly", COLLECTOR, [COLLY])
    peers = {
        "Scrapy": ([scrapy, "runspider", spider, "-O", theirs_file], faster(5)),
        "colly": ([colly, url, theirs_file, CONCURRENCY], faster(1)),
    }
    ours_file = place.path / "esx.ndjson"
    ours = crawl(url, ours_file, place, repeat=repeat, before=place.reset)
    found = {page_name(record["_source"]["url"]) for record in records(ours_file)}
    for peer, (command, target) in peers.items():
        theirs = measure(command, cwd=place.path, repeat=repeat)
        # As a set, since under load colly sometimes fetches a page twice.
        expected = {page_name(record["url"]) for record in records(theirs_file)}
        cpu = f"CPU {theirs.cpu_seconds:.1f} s and {ours.cpu_seconds:.1f} s"
        note = f"{len(expected):,} pages; {cpu}"
        yield Row(name, peer, theirs.seconds, ours.seconds, "s", target, note)
        share = 100 * len(expected & found) / len(expected)
        yield Row(f"{name}: {peer}'s pages found", None, None, share, "%", at_least(100))


def recrawl(name: str, url: str, place: Scratch) -> Iterator[Row]:
    log = place.path / "access.log"
    crawl(url, "local", place)
    log.write_bytes(b"")
    again = crawl(url, "local", place)
    counts = json.loads(again.stdout)
    bodies = sum(line.startswith("200 ") for line in log.read_text("utf-8").splitlines())
    writes = counts["indexed"] + counts["deleted"]
    note = f"{counts['unchanged']:,} unchanged, in {again.seconds:.2f} s"
    yield Row(f"{name} again: bodies downloaded", None, None, bodies, "", at_most(0), note)
    yield Row(f"{name} again: writes", None, None, writes, "", at_most(0))


def large_site(count: int) -> Row:
    with scratch() as place, nginx(generate(place.path / "site", count), place) as url:
        result = crawl(url, place.path / "esx.ndjson", place)
    if (indexed := json.loads(result.stdout)["indexed"]) != count:
        raise RuntimeError(f"{indexed} of {count} pages were exported")
    note = f"{count / result.seconds:,.0f} pages/s"
    work = f"Generated site of {count:,} pages: main process"
    return Row(work, None, None, result.peak_mb, "MB", at_most(200), note)


def crawl(url: str, to: object, place: Scratch, repeat: int = 1, before=None) -> Measurement:
    options = ("--to", to, "--set", f"web.concurrency={CONCURRENCY}", "--json")
    command = esx_command("crawl", "--connector", "web", url, *options)
    return measure(command, env=place.env, repeat=repeat, before=before)


def generate(root: Path, count: int) -> Path:
    """A tree ten wide, in which each page also links to ten pages at random."""

    def path(number: int) -> str:
        return f"/{number // 1000}/{number}.html" if number else "/"

    rng = random.Random(0)
    for number, text in enumerate(itertools.islice(texts(), count)):
        children = range(10 * number + 1, min(10 * number + 11, count))
        linked = [*children, *rng.choices(range(count), k=10)]
        links = "".join(f'<a href="{path(other)}">{other}</a>' for other in linked)
        file = root / (path(number)[1:] or "index.html")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"<title>Page {number}</title><nav>{links}</nav><p>{text}", "utf-8")
    return root


@contextmanager
def nginx(root: Path, place: Scratch) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Root's nginx would serve as nobody, who cannot enter the scratch folder.
    settings = NGINX.format(port=port, root=root, user="user root;" if is_root() else "")
    (place.path / "nginx.conf").write_text(settings, encoding="utf-8")
    command = [find("nginx"), "-p", place.path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    raise Unavailable("nginx did not start")
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def records(path: Path) -> Iterator[dict]:
    with path.open("rb") as file:
        yield from map(json.loads, file)


def page_name(url: str) -> str:
    """The peers export a folder and its index.html, which for esx are one page."""
    return url.partition("#")[0].removesuffix("index.html")
