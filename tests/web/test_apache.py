import os
import time
from urllib.request import Request, urlopen

import esx
from support.apache import apache
from support.programs import needed


def test_compressed_pages_are_not_downloaded_again(page):
    with needed(), apache() as (url, root):
        file, log = root / "pages/a.html", root / "access.log"

        def publish(text, date):
            file.write_text(page(text * 100), "utf-8")
            os.utime(file, (date, date))

        def crawl():
            return esx.crawl(f"{url}/a.html", connector="web", workers=1)

        publish("first ", 1_700_000_000)
        with urlopen(Request(f"{url}/a.html", headers={"Accept-Encoding": "gzip"})) as reply:
            assert reply.headers["ETag"].endswith('-gzip"')
        assert (crawl().indexed, crawl().unchanged) == (1, 1)
        publish("second ", 1_700_000_100)
        assert crawl().indexed == 1
        # Apache logs a request after it has answered.
        while (text := log.read_text("utf-8")).count("/a.html") < 4:
            time.sleep(0.02)
    statuses = [line.split()[0] for line in text.splitlines() if "/a.html" in line]
    assert statuses == ["200", "200", "304", "200"]
