"""What a person does on the page, in Chromium."""

import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from embed.conftest import TOY
from playwright.sync_api import expect
from serve.served import Served, wait_for

from support.browser import chromium
from support.downloads import npm_packages
from support.programs import needed
from support.stores import write_tree

pytestmark = pytest.mark.extended

PHONE = {"width": 375, "height": 667}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, river):
    """Opened by the printed link. It must raise no error, and ask no other host."""
    with browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-GB") as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(river.url) or faults.append(r.url))
        page.goto(river.link)
        yield page
    assert faults == []


def titles(page):
    return page.locator(".hit h2")


def state(page):
    return {key: value for key, [value] in parse_qs(urlsplit(page.url).query).items()}


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    page.get_by_role("searchbox").press("Enter")


def test_results_come_while_a_word_is_typed_and_spelling_is_mended(page, river):
    assert river.token not in page.url
    expect(page.get_by_text("20 documents in river")).to_be_visible()

    page.keyboard.type("recei")

    expect(titles(page)).to_have_text(["café #1.txt"])
    expect(page.locator("#total")).to_have_text("1 result for “recei…”")
    expect(page.locator(".hit mark")).to_have_text(["receipts"])
    expect(page.locator(".hit")).to_contain_text(f"{river.folder}/notes/café #1.txt")
    expect(page.locator(".hit time")).to_have_text("4 Jan 2021")
    search(page, "lampries")
    expect(page.get_by_text("Showing results for lampreys")).to_be_visible()


def test_the_page_says_when_the_model_is_missing(browser, esx, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "embedded.log"))
    write_tree(tmp_path / "pets", {"rex.txt": "Our dog sleeps under the stairs."})
    model = shutil.copy(TOY, tmp_path / "model.py")
    assert esx("crawl", tmp_path / "pets", "--embed", "--plugin", model).returncode == 0
    model.unlink()
    served = Served(esx, token=None)
    assert served.json("/api/search", q="dog")["without_meaning"]
    assert not served.json("/api/search", q="dog", mode="words")["without_meaning"]
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(served.link)
        search(page, "puppy")
        expect(page.get_by_text("this went by words")).to_be_visible()


def test_filters_order_and_pages_are_in_the_address_so_that_back_works(page):
    search(page, "water OR otter")
    expect(page.locator("#total")).to_have_text("14 results")
    page.get_by_role("link", name="logs 12").click()
    expect(page.locator("#total")).to_have_text("12 results")
    page.get_by_label("Sort").select_option("Newest first")
    expect(titles(page).first).to_have_text("day 11.txt")
    page.get_by_role("link", name="Next").click()
    expect(titles(page)).to_have_text(["day 04.txt", "day 02.txt"])

    page.reload()
    expect(titles(page)).to_have_text(["day 04.txt", "day 02.txt"])
    page.get_by_role("link", name="2023 6").click()
    expect(titles(page)).to_have_count(6)
    page.get_by_role("link", name="Remove the filter Folder").click()
    page.get_by_role("link", name="PDF 1").click()
    expect(titles(page)).to_have_text(["survey.pdf"])

    for _ in range(3):
        page.go_back()
    expect(titles(page)).to_have_text(["day 04.txt", "day 02.txt"])
    expect(page.get_by_role("searchbox")).to_have_value("water OR otter")


def test_the_keyboard_opens_a_preview_at_its_page_and_moves_through_matches(page):
    search(page, "otters newts")
    expect(titles(page)).to_have_text(["survey.pdf"])
    position, original = page.locator("#position"), page.get_by_role("link", name="Open original")

    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    expect(position).to_have_text("Match 2 of 3 Page 3 of 3")
    expect(original).to_have_attribute("href", re.compile("#page=3$"))
    page.keyboard.press("p")
    expect(position).to_have_text("Match 1 of 3 Page 2 of 3")
    assert page.request.get(original.evaluate("link => link.href")).body().startswith(b"%PDF")
    page.keyboard.press("Escape")
    expect(page.locator("#preview")).to_be_hidden()
    expect(titles(page).locator("a")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_a_long_text_opens_at_its_passage_and_is_loaded_by_ranges(page, river):
    search(page, "kingfisher dives")
    titles(page).click()
    current = page.locator("#text p:has(mark.current)")

    expect(current).to_have_text("The kingfisher dives.")
    expect(current).to_be_in_viewport()
    assert len(page.locator("#text").inner_text()) < 100_000
    page.get_by_role("button", name="Show earlier text").click()
    page.wait_for_function("() => document.querySelectorAll('#text > div').length > 1")
    lines = page.locator("#text p").all_text_contents()
    whole = (river.folder / "notes/book.txt").read_text("utf-8")
    assert "".join(lines) in whole.replace("\n", "")
    for _ in range(2):
        page.get_by_role("button", name="Next match").click()
    expect(current).to_have_text("Kingfishers.")
    expect(page.locator("#position")).to_have_text("Match 1 of 1 in this part")
    expect(current).to_be_in_viewport()
    expect(page.get_by_role("button", name="Next match")).to_be_disabled()
    page.get_by_role("button", name="Previous match").click()
    expect(page.locator("mark.current")).to_have_text("dives")


def test_a_long_passage_is_shown_by_its_marks_and_one_without_any_is_pointed_out(page, river):
    found = river.json("/api/search", q="dives")
    [hit], filler = found["hits"], "Nothing of note stands on this line 🌊. " * 12
    page.route("**/api/search*", lambda route: route.fulfill(json=found))

    hit.update(passage=f"{filler}dives {filler}", matches=[[len(filler), len(filler) + 5]])
    search(page, "dives")
    expect(page.locator(".passage")).to_have_text(re.compile("^….{20,90} dives .{200,400}…$"))
    expect(page.locator(".passage mark")).to_have_text("dives")

    hit.update(passage="The kingfisher dives.", matches=[], exact=False)
    search(page, "plunging birds")
    expect(page.locator(".hit")).to_contain_text("Related")
    titles(page).click()
    expect(page.locator("#text .found")).to_have_text(["The kingfisher dives."])


def test_a_citation_opens_its_page_without_a_search(page, river):
    id = river.document("herons").rpartition("/")[2]

    page.goto(f"{river.url}/?doc={id}&at=2")

    expect(page.locator("#position")).to_have_text("Page 2 of 3")
    page.goto(f"{river.url}/?doc={id}&at=9")
    expect(page.locator("#position")).to_have_text("Page 1 of 3")


def test_nothing_in_a_document_runs(page, river):
    search(page, "sticklebacks")
    titles(page).click()

    expect(page.locator("#text")).to_contain_text("Sticklebacks <img src=x onerror=alert(2)> nest.")
    expect(titles(page)).to_have_text("<img src=x onerror=alert(1)>.txt")
    expect(page.locator("main img")).to_have_count(0)
    other = page.context.new_page()
    other.goto(f"{river.url}{river.document('lampreys')}/original")
    assert other.title() == "Weir"
    other.goto(f"{river.url}{river.document('pike')}/original")
    assert other.locator("svg").get_attribute("id") is None


def test_the_status_view_tells_what_was_not_read_and_why(page):
    search(page, "zzzzzz")
    page.get_by_role("link", name="Ask why a file is not here").click()

    page.get_by_text("2 items").click()
    expect(page.get_by_text("torn.pdf")).to_be_visible()
    page.get_by_label("Why is this not here?").fill("notes/absent.txt")
    page.keyboard.press("Enter")
    expect(page.locator("#answers")).to_contain_text("It has not been seen")
    assert state(page) == {"view": "status", "why": "notes/absent.txt"}


def test_the_status_view_shows_how_much_of_a_run_is_done(browser, esx, tmp_path):
    (tmp_path / "notes").mkdir()
    for number in range(40):
        (tmp_path / f"notes/{number}.txt").write_text("Voles dig.")
    (tmp_path / "slow.py").write_text("import time, esx\n@esx.hookimpl\ndef map(): time.sleep(1)\n")
    (tmp_path / "job.yaml").write_text("to: local\nplugins: [slow.py]\nfs.url: notes\n")
    served = Served(esx, "job.yaml", "--workers", 1)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{served.url}/?token={served.token}&view=status")

        expect(page.get_by_role("progressbar")).to_have_attribute("max", "40")
        expect(page.get_by_role("progressbar")).to_have_attribute("value", re.compile("^[1-9]"))


def test_a_fault_is_shown_and_can_be_tried_again(page, river):
    page.route("**/api/search*", lambda route: route.abort())
    search(page, "otter")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")

    page.unroute("**/api/search*")
    page.get_by_role("button", name="Try again").click()

    expect(titles(page)).to_have_count(2)
    page.goto(f"{river.url}/?q=otter&since=soon&doc=gone")
    expect(page.get_by_role("alert")).to_contain_text(["not a date", "no such document"])
    page.context.clear_cookies()
    page.reload()
    expect(page.get_by_text("This needs the token")).to_be_visible()


def test_folders_lead_down_a_tree_and_the_page_follows_its_changes(browser, esx, tmp_path):
    for number in range(120):
        path = tmp_path / f"tree/{'north' if number % 3 else 'south'}/{number % 30}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("Voles dig.")
    served = Served(esx, "tree").wait_until_synced()
    with browser.new_context() as context:
        page = context.new_page()
        page.clock.install()
        page.goto(f"{served.url}/?token={served.token}&q=voles")
        folders = page.locator(".facet", has_text="Folder").get_by_role("link")

        expect(folders).to_have_text(["north 80", "south 40"])
        folders.last.click()
        expect(folders).to_have_count(7)
        expect(page.locator("#total")).to_have_text("40 results")

        titles(page).first.click()
        (tmp_path / "tree/south/new.txt").write_text("More voles.")
        wait_for(lambda: served.json("/api/status")["jobs"][0]["changes"])
        page.clock.fast_forward(5_000)
        page.get_by_role("button", name="Search again").click()
        expect(page.locator("#total")).to_have_text("41 results")

        (tmp_path / "tree").rename(tmp_path / "away")
        wait_for(lambda: not served.json("/api/status")["jobs"][0]["ok"])
        page.clock.fast_forward(5_000)
        expect(page.get_by_role("link", name="Status: needs attention")).to_be_visible()
        page.get_by_role("link", name="See why").click()
        expect(page.locator("#jobs")).to_contain_text("no longer exists")


@pytest.mark.parametrize(("scheme", "size"), [("light", None), ("dark", None), ("light", PHONE)])
def test_every_view_passes_axe_and_fits_the_screen(page, scheme, size):
    with needed():
        axe = (npm_packages("axe", ["axe-core@4.14.1"]) / "axe-core/axe.min.js").read_text("utf-8")
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    if size:
        page.set_viewport_size(size)
    page.evaluate(axe)

    def check(shown):
        expect(page.locator(shown).first).to_be_visible()
        expect(page.locator("[aria-busy]")).to_have_count(0)
        violations = page.evaluate("axe.run()")["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    check("#home")
    search(page, "otter OR water")
    if size:
        page.get_by_role("button", name="Filters").click()
    check("#pager a")
    titles(page).first.click()
    check("mark.current")
    page.get_by_role("button", name="Close the preview").click()
    search(page, "zzzzzz")
    check("#remarks .placeholder")
    page.get_by_role("link", name="Status").click()
    page.get_by_text("2 items").click()
    check(".cause li")
