"""Build one set of Markdown pages into a site, with each of the common generators."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support.downloads import cached, cached_venv, conda_package
from support.programs import Unavailable, find

# Only menus, headers and footers hold these.
SITE = "Sitename"
FOOTER = "Footertext"

Pages = dict[str, str]
#: Given an empty folder and the pages by name, a builder leaves NAME.html in the folder's `out`.
Builder = Callable[[Path, Pages], None]


def mkdocs_material(folder: Path, pages: Pages) -> None:
    _write(folder / "docs", pages)
    features = ["navigation.footer", "navigation.tabs", "navigation.top", "content.code.copy"]
    settings = {
        "site_name": SITE,
        "copyright": FOOTER,
        "use_directory_urls": False,
        "theme": {"name": "material", "font": False, "features": features},
        "markdown_extensions": ["tables", "pymdownx.superfences", {"toc": {"permalink": True}}],
        "extra": {"consent": {"title": "Cookie consent", "description": "We use cookies."}},
    }
    (folder / "mkdocs.yml").write_text(json.dumps(settings), encoding="utf-8")
    programs = cached_venv("mkdocs", ["mkdocs-material"]) / "bin"
    _run([programs / "mkdocs", "build", "-d", "out"], folder)


def mkdocs(folder: Path, pages: Pages) -> None:
    _write(folder / "docs", pages)
    settings = {"site_name": SITE, "copyright": FOOTER, "use_directory_urls": False}
    (folder / "mkdocs.yml").write_text(json.dumps(settings), encoding="utf-8")
    _run([cached_venv("mkdocs", ["mkdocs-material"]) / "bin/mkdocs", "build", "-d", "out"], folder)


def sphinx(theme: str, folder: Path, pages: Pages) -> None:
    contents = "\n".join(name for name in pages if name != "index")
    index = f"{pages['index']}\n```{{toctree}}\n:hidden:\n{contents}\n```\n"
    _write(folder, pages | {"index": index})
    settings = {"project": SITE, "copyright": FOOTER, "html_theme": theme}
    settings |= {"extensions": ["myst_parser"], "html_copy_source": False}
    lines = "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    (folder / "conf.py").write_text(lines, encoding="utf-8")
    packages = ["myst-parser", "furo", "sphinx-rtd-theme", "pydata-sphinx-theme"]
    _run([cached_venv("sphinx", packages) / "bin/sphinx-build", ".", "out"], folder)


def vitepress(folder: Path, pages: Pages) -> None:
    _write(folder / "docs", pages)
    links = [{"text": f"Menu{name}", "link": f"/{name}"} for name in pages]
    theme = {"nav": links[:2], "sidebar": links, "footer": {"copyright": FOOTER}}
    settings = {"title": SITE, "outDir": "../out", "themeConfig": theme}
    (folder / "docs/.vitepress").mkdir()
    config = folder / "docs/.vitepress/config.mjs"
    config.write_text(f"export default {json.dumps(settings)}", encoding="utf-8")
    _run([find("npm"), "install", "--prefix", ".", "--no-audit", "vitepress@1"], folder)
    _run([folder / "node_modules/.bin/vitepress", "build", "docs"], folder)


def mdbook(folder: Path, pages: Pages) -> None:
    summary = "".join(f"- [Menu{name}]({name}.md)\n" for name in pages)
    _write(folder / "src", pages | {"SUMMARY": summary})
    (folder / "book.toml").write_text(f'[book]\ntitle = "{SITE}"\n', encoding="utf-8")
    prefix = cached("mdbook", lambda place: conda_package("mdbook", "0.5", place / "env"))
    _run([prefix / "env/bin/mdbook", "build", "-d", "out"], folder)


def jekyll(folder: Path, pages: Pages) -> None:
    """Needs the Debian packages jekyll and jekyll-theme-minima."""
    for name, text in pages.items():
        title, _, rest = text.removeprefix("# ").partition("\n")
        _write(folder, {name: f"---\nlayout: page\ntitle: {title}\n---\n{rest}"})
    settings = {"title": SITE, "description": FOOTER, "theme": "minima"}
    (folder / "_config.yml").write_text(json.dumps(settings), encoding="utf-8")
    _run([find("jekyll"), "build", "-d", "out"], folder)


def pelican(folder: Path, pages: Pages) -> None:
    for name, text in pages.items():
        title, _, rest = text.removeprefix("# ").partition("\n")
        _write(folder / "content/pages", {name: f"Title: {title}\nSlug: {name}\n{rest}"})
    settings = {"SITENAME": SITE, "TIMEZONE": "UTC", "INDEX_SAVE_AS": "posts.html"}
    settings |= dict.fromkeys(("PAGE_URL", "PAGE_SAVE_AS"), "{slug}.html")
    settings |= {"LINKS": [(FOOTER, "#")], "THEME": "notmyidea"}
    lines = "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    (folder / "pelicanconf.py").write_text(lines, encoding="utf-8")
    programs = cached_venv("pelican", ["pelican[markdown]"]) / "bin"
    _run([programs / "pelican", "content", "-o", "out", "-s", "pelicanconf.py"], folder)


BUILDERS: dict[str, Builder] = {
    "MkDocs Material": mkdocs_material,
    "Sphinx, Read the Docs": partial(sphinx, "sphinx_rtd_theme"),
    "Sphinx, Furo": partial(sphinx, "furo"),
    "Sphinx, PyData": partial(sphinx, "pydata_sphinx_theme"),
    "Sphinx, Alabaster": partial(sphinx, "alabaster"),
    "VitePress": vitepress,
    "mdBook": mdbook,
    "Jekyll, Minima": jekyll,
    "Pelican": pelican,
    "MkDocs": mkdocs,
}


def _write(folder: Path, pages: Pages) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in pages.items():
        (folder / f"{name}.md").write_text(text, encoding="utf-8")


def _run(command: list[object], folder: Path) -> None:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Unavailable(f"{Path(words[0]).name} failed: {(done.stdout + done.stderr)[-500:]}")
