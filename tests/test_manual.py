"""Every `sh` block of the manual runs, page by page, with example addresses sent to loopback."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import servers
from support.cluster import Cluster
from support.distributions import FULLEST
from support.programs import needed

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These install packages or start a cluster: test_install.py and framework/test_dask.py do that.
# The page on meaning needs a model, and embed/test_real_model.py runs it.
RUN_ELSEWHERE = {"meaning.md", "tutorial.md", "dask.md"}

CSW = "http://www.opengis.net/cat/csw/2.0.2"
XML = {"Content-Type": "application/xml"}
CAPABILITIES = f'<Capabilities xmlns="{CSW}"/>'
RECORDS = f"""<GetRecordsResponse xmlns="{CSW}" xmlns:dc="http://purl.org/dc/elements/1.1/">
<SearchResults numberOfRecordsMatched="1" numberOfRecordsReturned="1" nextRecord="0">
<Record><dc:identifier>wells</dc:identifier><dc:title>Wells</dc:title></Record>
</SearchResults></GetRecordsResponse>"""
FEED = '<rss version="2.0"><channel><item><guid>1</guid><title>Tides</title></item></channel></rss>'
EXAMPLE_ORG = {
    "/": '<title>Home</title><a href="docs/">Manual</a>',
    "/docs/": "<title>Manual</title>How to make a backup",
    "/feed.xml": (200, XML, FEED),
    "/csw": lambda asked: (200, XML, CAPABILITIES if "GetCapab" in asked.target else RECORDS),
}


def commands(page):
    return "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text("utf-8")))


def runnable(*, cluster):
    pages = [page for page in PAGES if commands(page) and page.name not in RUN_ELSEWHERE]
    return [page for page in pages if (":9200" in commands(page)) == cluster]


@pytest.fixture
def follow(esx, site, tmp_path):
    def follow(page, cluster_url=None):
        folder = tmp_path / page.stem
        for name in ("docs", "examples"):
            shutil.copytree(ROOT / name, folder / name)
        script = commands(page).replace("https://example.org", site(EXAMPLE_ORG).url)
        script = script.replace("why example.org", "why 127.0.0.1")
        script = re.sub(r"(http://)?(localhost|127\.0\.0\.1):9200", str(cluster_url), script)
        for line in re.findall(r"(?m)^esx .*", script):
            assert set(re.findall(r"://([\w.-]+)", line)) <= {"127.0.0.1"}, line
        environment = esx.environment({"ESX_HOME": folder / "state"})
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        result = subprocess.run(
            ["sh", "-exc", script], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{page.name}\n{result.stdout}{result.stderr}"
        assert "Nothing found" not in result.stderr

    return follow


@pytest.mark.parametrize("page", runnable(cluster=False), ids=lambda page: page.name)
def test_the_commands_of_a_page_work(follow, page):
    follow(page)


def test_the_commands_that_need_a_cluster_work(follow):
    # A server of its own, since the manual's index names are not unique.
    with needed():
        server = servers.start(FULLEST)
    with server:
        cluster = Cluster(server.url)
        for page in runnable(cluster=True):
            follow(page, server.url)
            cluster.request("DELETE", "/*")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
