"""Search by words and meaning, on every kind of index."""

import json
import os
from contextlib import closing

import pytest
from embed.conftest import TOY, prose
from formats.documents import pdf

import esx

MANUAL = pdf(*prose(4), "Take the physician his fee.", *prose(3, seed=1))
GERMAN = "Der Arzt, den wir doctor nennen, kommt heute nicht mehr zu uns, weil er selbst krank ist."


def check_searches(library):
    files = {"manual.pdf": MANUAL, "arzt.txt": GERMAN, "old/taxi.md": "A sedan waits outside."}
    # They crowd the others out of the hundred nearest.
    files |= {f"fleet/{n}.txt": f"Car car number{n}." for n in range(130)}
    library.write(files)
    os.utime(library.folder / "old/taxi.md", (0, 1e9))
    library.crawl(embed=True)
    found, search = library.found, library.search

    assert found("puppy") == ["rex.md"] and found("puppy", mode="words") == []
    assert found("stairs", mode="words") == ["rex.md"] and found("zq") == []
    assert not search("puppy")[0].exact and search("dog")[0].exact

    hits = search("surgeon", type="pdf")
    assert (hits[0].page, hits[0].passage) == (5, "Take the physician his fee.")
    assert hits[0].link.endswith("manual.pdf#page=5")
    assert (hits.total, hits.facets["type"]) == (1, {"pdf": 1})

    assert not {"taxi.md", "garage.txt"} & set(found("automobile", limit=100))
    assert found("automobile", type="md") == found("automobile", until="2002") == ["taxi.md"]
    assert found("automobile", under=library.folder / "old", mode="meaning") == ["taxi.md"]
    assert set(found("automobile -under:fleet")) == {"taxi.md", "garage.txt"}
    assert found("automobile -car") == ["taxi.md"]
    assert found('automobile "new brakes"') == ["garage.txt"]
    assert found("automobile brakes", all=True) == found("puppy", sort="date") == []
    assert found("car brakes", all=True, mode="meaning") == ["garage.txt"]

    # The model knows only English, so German text is found by its words.
    both = search("doctor fee results call")
    assert [hit.exact for hit in both] == [False] * 3 and both.total == 3
    assert both.facets["type"] == {"txt": 2, "pdf": 1}
    assert set(found("physician")) == {"manual.pdf", "clinic.txt"}

    every = found("car outside is what", limit=200)
    assert len(set(every)) == len(every) == search("car outside is what").total == 132
    assert [found("car outside is what", offset=at, limit=1)[0] for at in (0, 99, 120)] == [
        every[at] for at in (0, 99, 120)
    ]

    nobody = esx.SearchFilter(reader=esx.Reader("stranger", ()))
    with closing(esx.open_searcher(name=library.name)) as searcher:
        assert len(searcher.search(esx.SearchRequest("puppy"))) == 1
        assert not searcher.search(esx.SearchRequest("puppy", nobody, mode="meaning"))
        library.write({"pets/rex.md": "The ship left.", "vet.txt": "A hound."}).crawl()
        assert [hit.passage for hit in searcher.search(esx.SearchRequest("puppy"))] == ["A hound."]


def check_entries(library, site):
    """What an entry is about may be in its title alone, or behind a short summary."""
    entries = [
        {"title": "Ship sinks"},
        {"title": "Dog found", "content_text": "Comments"},
        {"title": "a ship.pdf", "url": "https://example.org/a%20ship.pdf"},
        {"summary": "Read on.", "content_text": "It is about a red car."},
    ]
    items = [{"id": str(number), **each} for number, each in enumerate(entries)]
    feed = json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})
    options = {"to": library.to, "name": library.name, "plugins": [TOY], "workers": 1}
    assert esx.crawl(f"{site({'/f': feed}).url}/f", connector="rss", embed=True, **options).ok
    found = [hit.passage for word in ("voyage", "puppy", "sedan") for hit in library.search(word)]
    assert found == ["Ship sinks", "Comments", "Read on. It is about a red car."]


def test_the_embedded_index_is_searched_by_meaning(library):
    check_searches(library)


def test_a_cluster_is_searched_by_meaning(on_cluster):
    check_searches(on_cluster)


def test_titles_have_meaning_in_the_embedded_index(library, site):
    check_entries(library, site)


@pytest.mark.extended
def test_titles_have_meaning_on_a_cluster(on_cluster, site):
    check_entries(on_cluster, site)


def test_a_change_of_permissions_keeps_the_vectors(library):
    library.crawl(embed=True)
    library.crawl(settings={"access.readers": ["user:ann"]})
    request = esx.SearchRequest("puppy", esx.SearchFilter(reader=esx.Reader("ann", ())))
    with closing(esx.open_searcher()) as searcher:
        assert len(searcher.search(request)) == 1 and library.embedded == []


def test_the_command_says_when_it_must_go_by_words(library, esx, tmp_path):
    model = tmp_path / "model.py"
    model.write_text(open(TOY).read())  # noqa: SIM115
    made = esx("crawl", library.folder, "--embed", "--plugin", model, "--workers", 1)
    assert "3 passages embedded" in made.stderr
    [hit] = json.loads(esx("search", "puppy", "--mode", "meaning", "--limit", 1, "--json").stdout)
    assert hit["passage"] == "Our dog sleeps under the stairs."

    model.unlink()
    result = esx("search", "dog")
    assert result.returncode == 0 and "rex.md" in result.stdout
    assert "Searching by words alone, for want of the model" in result.stderr


def test_an_unknown_mode_is_refused():
    with pytest.raises(esx.UsageError, match="words, meaning or both"):
        esx.SearchRequest("dog", mode="magic")
