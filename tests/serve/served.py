"""Start `esx serve`, and ask it as a program would."""

import time
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import urllib3

from support.cli import Esx

TOKEN = "a-token-for-the-tests"


def runner(folder):
    """For a fixture that outlives one test."""
    (folder / "user-home").mkdir()
    return Esx(folder / "esx-home", folder / "user-home", folder)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Served:
    """With `token=None`, the server makes its own."""

    def __init__(self, esx, *arguments, token=TOKEN, **options):
        # The link must also come through a pipe that Python buffers.
        env = {"ESX_SERVE_TOKEN": token, "PYTHONUNBUFFERED": None}
        self.process = esx.start("serve", *arguments, "--port", 0, env=env, **options)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        parts = urlsplit(self.link)
        self.url = f"http://{parts.netloc}"
        self.token = token or parse_qs(parts.query)["token"][0]

    def get(self, path, headers=None, *, token=True, method="GET", **parameters):
        bearer = {"Authorization": f"Bearer {self.token}"} if token else {}
        query = f"?{urlencode(parameters, doseq=True)}" if parameters else ""
        with urllib3.PoolManager(retries=False, timeout=90) as pool:
            return pool.request(method, self.url + path + query, headers=bearer | (headers or {}))

    def json(self, path, headers=None, **parameters):
        reply = self.get(path, headers, **parameters)
        assert reply.status == 200, reply.data
        return reply.json()

    def document(self, query):
        """The path of the best hit's document."""
        return f"/api/documents/{quote(self.json('/api/search', q=query)['hits'][0]['id'], '')}"

    def wait_until_synced(self, headers=None):
        def has_run():
            jobs = self.json("/api/status", headers)["jobs"]
            return jobs and all(job["last_run"] and not job["progress"] for job in jobs)

        wait_for(has_run)
        return self
