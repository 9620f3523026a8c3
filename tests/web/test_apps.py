"""Real single-page apps, from npm, crawled with web.render=auto."""

import shutil
import subprocess

import pytest

import esx
from support.downloads import npm_packages
from support.programs import needed, require

pytestmark = pytest.mark.extended

PACKAGES = ("docsify@4.13.1", "vite@7.1.5", "vue@3.5.21", "vue-router@4.5.1")
DOCSIFY = """<!doctype html><meta charset=utf-8><title>Manual</title>
<link rel=stylesheet href="{cdn}/themes/vue.css"><div id=app>Loading ...</div>
<script>window.$docsify = {{name: "Manual", loadSidebar: true, subMaxLevel: 2,
  coverpage: true, notFoundPage: true}}</script>
<script src="{cdn}/docsify.min.js"></script><script src="{cdn}/plugins/search.min.js"></script>"""
MANUAL = {
    "/docs/README.md": "# Welcome\n\nStart with the [wombat](guide/deep.md#burrows).",
    "/docs/_coverpage.md": "Cover",
    "/docs/_404.md": "We looked everywhere.",
    "/docs/_sidebar.md": "- [Home](/)\n- [Install](install.md)\n- [Draft](drafts/x.md)\n"
    "- [Again](README.md)",
    "/docs/install.md": "# Install\n\nUnpack it.\n\n## On Linux\n\nFeed the penguin. [?](none.md)",
    "/docs/guide/deep.md": "# Deep\n\n## Burrows\n\nWombats dig. [Café](guide/café.md)",
    "/docs/guide/caf%C3%A9.md": "# Café\n\nServed hot.",
    "/docs/drafts/x.md": "# Unfinished",
}
VITE = {
    "index.html": "<!doctype html><title>Shop</title><div id=app></div>"
    '<script type=module src="/main.js"></script>',
    "main.js": """
        import { createApp, h } from "vue";
        import { createRouter, createWebHistory, RouterLink, RouterView } from "vue-router";
        const text = (words) => ({ render: () => h("p", words) });
        const routes = [
          { path: "/", component: text("Welcome to the shop") },
          { path: "/start", redirect: "/" },
          { path: "/items/:id", component: () => import("./item.js") },
          { path: "/:rest(.*)*", component: text("Page not found") },
        ];
        const links = ["/start", "/items/1", "/items/2", "/nowhere"];
        const menu = () => h("nav", links.map((to) => h(RouterLink, { to }, () => "Go")));
        createApp({ render: () => [menu(), h("main", h(RouterView))] })
          .use(createRouter({ history: createWebHistory(), routes }))
          .mount("#app");""",
    "item.js": """
        import { h } from "vue";
        import "./item.css";
        export default {
          data: () => ({ text: "Loading…" }),
          async created() {
            const item = await (await fetch(`/api/${this.$route.params.id}.json`)).json();
            [document.title, this.text] = [item.name, item.text];
          },
          render() { return h("p", this.text); },
        };""",
    "item.css": "p { color: green }",
}


@pytest.fixture(scope="module")
def modules():
    require("chromium")
    with needed():
        return npm_packages("apps", PACKAGES)


def served(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {f"/{file.relative_to(folder).as_posix()}": file.read_bytes() for file in files}


def test_a_docsify_site_is_crawled_whole_and_followed(site, crawl, modules):
    cdn = site(served(modules / "docsify/lib"))
    server = site(MANUAL | {"/docs/": DOCSIFY.format(cdn=cdn.url)}, etag=True)
    [failure] = crawl(server, "/docs/", render="auto").failures
    assert f"add 127.0.0.1:{cdn.port} to web.browser.hosts" in failure.reason
    assert cdn.requests == []

    settings = {"render": "auto", "browser": {"hosts": [cdn.url]}, "excludes": ["#/drafts/"]}
    report = crawl(server, "/docs/", **settings)
    assert (report.failures, report.warned) == ([], [])
    assert {url: " ".join(body.split()) for url, body in crawl.bodies.items()} == {
        "/docs/": "Cover Welcome Start with the wombat.",
        "/docs/#/install": "Install Unpack it. On Linux Feed the penguin. ?",
        "/docs/#/guide/deep": "Deep Burrows Wombats dig. Café",
        "/docs/#/guide/caf%C3%A9": "Café Served hot.",
    }
    assert sorted(cdn.paths) == ["/docsify.min.js", "/plugins/search.min.js", "/robots.txt"]
    # The search plugin asks for it on every page, and its own page asks twice.
    assert server.paths.count("/docs/install.md") <= 2
    [hit] = esx.search("penguin", name="site")
    assert hit.link == f"{server.url}/docs/#/install?id=on-linux"

    # The shell keeps its ETag, and docsify shows the same page for any error.
    server.routes["/docs/guide/caf%C3%A9.md"] = 403
    server.routes["/docs/guide/deep.md"] += " Changed"
    del server.routes["/docs/install.md"]
    report = crawl(server, "/docs/", **settings)
    assert (report.indexed, report.deleted, report.failed) == (1, 1, 1)
    assert crawl.bodies["/docs/#/guide/deep"].endswith("Changed")
    assert "Served" in crawl.bodies["/docs/#/guide/caf%C3%A9"]


def test_a_vite_app_is_crawled_whole_and_followed(site, crawl, modules, tmp_path):
    project = tmp_path / "shop"
    project.mkdir()
    (project / "node_modules").symlink_to(modules)
    for name, text in VITE.items():
        (project / name).write_text(text, encoding="utf-8")
    build = [shutil.which("node"), modules / "vite/bin/vite.js", "build", "--logLevel=error"]
    subprocess.run(build, cwd=project, check=True)
    built = served(project / "dist")
    data = {f"/api/{n}.json": f'{{"name": "Item {n}", "text": "Teapot {n}"}}' for n in (1, 2)}
    server = site(built | data | {"*": built["/index.html"]}, etag=True)

    report = crawl(server, render="auto")
    assert (report.failures, report.warned) == ([], [])
    before = {"/": "Welcome to the shop", "/items/1": "Teapot 1", "/items/2": "Teapot 2"}
    assert crawl.bodies == before
    assert crawl.documents["/items/2"]["title"] == "Item 2"

    server.routes |= {"/api/1.json": '{"name": "Item 1", "text": "Kettle"}', "/api/2.json": 503}
    report = crawl(server, render="auto")
    assert (report.indexed, report.failed) == (1, 1)
    assert crawl.bodies == before | {"/items/1": "Kettle"}
