"""What a person finds after a crawl: the same on the embedded index and on a cluster."""

import json
import os
import re
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import esx
from esx import IndexPlan, Layout, Plan, SearchRequest, UsageError
from esx.targets.analysis import fold
from support.loopback import json_response
from support.stores import write_tree

FILES = {
    "tax/2023/receipt.txt": "A receipt for the garden hose, paid in cash at the market.",
    "tax/2024/bundle.md": "# Intro\nNothing.\n\n# Papers\nAll the receipts are in the blue box.",
    "taxis/fare.txt": "The driver gave no receipt, and the journey to the harbour was long.",
    "haus.txt": "Die alten Häuser in der Stadt werden im nächsten Jahr von der Gemeinde saniert.",
    "corn.txt": "The farmers of the valley grow corn, and they sell it in the autumn.",
    "order/phrase.txt": "We discussed the annual report at some length on that day.",
    "order/apart.txt": "We report on the annual fair at some length that day.",
}
YEARS = {"tax/2023/receipt.txt": 2023, "tax/2024/bundle.md": 2024, "taxis/fare.txt": 2021}
BOOKS = Plan(index=IndexPlan({"properties": {"content": {"type": "text"}}}), layout=Layout())


def names(hits):
    return [hit.location.rpartition("/")[2] for hit in hits]


def check_folder(root, to):
    write_tree(root, FILES)
    for name, year in YEARS.items():
        os.utime(root / name, (0, datetime(year, 6, 30, 12, tzinfo=UTC).timestamp()))
    assert esx.crawl(root, to=to, name="papers", workers=1).ok
    find = partial(esx.search, name="papers")

    found = find("receipts")
    assert sorted(names(found)) == ["bundle.md", "fare.txt", "receipt.txt"]
    assert all(hit.exact and hit.matches for hit in found)
    assert names(found).index("bundle.md") < names(found).index("fare.txt")
    assert found.facets["type"] == {"txt": 2, "md": 1}
    assert found.facets["year"] == {"2024": 1, "2023": 1, "2021": 1}
    assert found.facets["folder"] == {str((root / name).parent): 1 for name in YEARS}
    [bundle] = find("blue box")
    assert (bundle.section, bundle.type, bundle.date) == ("Papers", "md", "2024-06-30T12:00:00Z")
    assert bundle.link.startswith((root / "tax/2024/bundle.md").as_uri())
    assert names(find("annual report")) == ["phrase.txt", "apart.txt"]
    assert names(find('"receipts"')) == ["bundle.md"]
    assert names(find("taxis")) == ["fare.txt"]
    assert names(find("Stadt Gemeinden")) == ["haus.txt"]
    # German would take "corner" for a form of "corn".
    assert find("corner", all=True).total == 0

    question = "what did the farmers grow on their tractors"
    assert (names(find(question))[0], find(question)[0].exact) == ("corn.txt", False)
    assert find("farmers of the valley grow corn")[0].exact
    assert find(question, all=True).total == 0
    typo = find("gadren hose")
    assert (names(typo), typo.corrected, typo[0].exact) == (["receipt.txt"], "garden hose", False)
    assert find("gadren", under=root / "taxis").corrected is None
    assert find("who was sorn in the harbuor").corrected == "who was sorn in the harbour"
    assert find("sorn").corrected == "corn"
    near = find("hose harbour")
    assert near.nearest and [hit.exact for hit in near] == [False, False]

    for query, options, expected in [
        ("receipt -driver -blue", {}, ["receipt.txt"]),
        ("receipt", {"type": "MD"}, ["bundle.md"]),
        ("receipt type:md", {}, ["bundle.md"]),
        ("receipt type:md,txt", {"type": "md"}, ["bundle.md"]),
        ("receipt -type:txt", {}, ["bundle.md"]),
        ("receipt NOT type:txt", {}, ["bundle.md"]),
        ("receipt AND type:md", {}, ["bundle.md"]),
        ("type:md AND receipt", {}, ["bundle.md"]),
        ("receipt type:pdf OR type:md", {}, ["bundle.md"]),
        ("(type:pdf OR type:md) receipt", {}, ["bundle.md"]),
        ("under:tax AND NOT hose", {}, ["bundle.md"]),
        ("receipt -2023", {}, ["bundle.md", "fare.txt"]),
        ("receipt", {"under": root / "tax"}, ["bundle.md", "receipt.txt"]),
        ("receipt under:tax/2023", {}, ["receipt.txt"]),
        ("receipt under:taxis", {"under": root / "tax"}, []),
        ("receipt", {"since": "2023", "until": "30.6.2023"}, ["receipt.txt"]),
        ("receipt", {"until": "2023-05"}, ["fare.txt"]),
        ("receipt", {"limit": 2, "offset": 1}, ["receipt.txt", "fare.txt"]),
        ("", {"under": root / "tax"}, ["bundle.md", "receipt.txt"]),
    ]:
        found = find(query, sort="date", **options)
        assert names(found) == expected and not (found and found.nearest), (query, options)
    assert find("receipt", limit=1).total == 3


def check_book(job):
    pages = [f"Page {n} tells of tides and of a refund, as of any policy. " * 30 for n in range(99)]
    pages[70] = f"🌊 {pages[70]} The lighthouse keeper counted albatrosses. {pages[70]}"
    text, sections = "", []
    for number, page in enumerate(pages, 1):
        sections.append({"offset": len(text), "page": number})
        text += f"{page}\n"
    book = job.put("book", {"content": f"{text}Colophon", "url": "https://x.test/b.pdf"})
    book = stamped(book, sections=sections, length=len(text) + 8)
    others = [job.put(str(n), {"content": "Some other note on boats."}) for n in range(9)]
    job.write(book, job.put("note", {"content": "Our refund policy: thirty days."}), *others)
    job.target.finish(complete=True)
    find = partial(esx.search, name=job.job.name, target=job.job.to)

    [hit] = find("who counted the albatross at the lighthouse")
    assert (hit.page, hit.link) == (71, "https://x.test/b.pdf#page=71")
    assert "albatrosses" in [hit.passage[start:end] for start, end in hit.matches]
    assert "any policy. The lighthouse keeper counted albatrosses. Page 70" in hit.passage
    assert [hit.id for hit in find("refund policy")] == ["note", "book"]
    assert [(hit.id, hit.exact) for hit in find("colophon keeper")] == [("book", True)]
    assert [hit.id for hit in find("refund -colophon")] == ["note"]


def check_remembered_words(job):
    filler = "The harbour was quiet that year, and few ships came in. " * 25
    rows = "".join(f"{n}\tcrate\t{'walnuts' if n == 9000 else 'rope'}\n" for n in range(12_000))
    job.write(
        job.put("diary", {"content": f"{filler} We owe nothing to anyone in the port. {filler}"}),
        job.put("slogan", {"content": "Port? Anyone? Nothing owed!"}),
        *(job.put(str(n), {"content": filler[: 56 * n]}) for n in range(1, 9)),
        stamped(job.put("table", {"content": rows}), length=len(rows)),
    )
    job.target.finish(complete=True)
    find = partial(esx.search, name=job.job.name, target=job.job.to)
    assert [hit.id for hit in find("owe nothing to anyone in the port")] == ["diary", "slogan"]
    assert [hit.id for hit in find("does anyone owe the port nothing")] == ["slogan", "diary"]
    assert "9000 crate walnuts 9001" in find("walnuts")[0].passage


def stamped(operation, **facts):
    operation.source = operation.source[:-2] + b"," + json.dumps(facts).encode()[1:] + b"}"
    return operation


def write_small_and_large(writer, to, name):
    small, large = (writer(to, BOOKS, name=f"{name}-{size}") for size in ("small", "large"))
    small.write(small.put("about", {"content": "walrus walrus walrus on ice"}))
    large.write(
        large.put("mention", {"content": "a walrus and some ice"}),
        *(large.put(str(n), {"content": "five words of no interest"}) for n in range(50)),
    )
    for job in (small, large):
        job.target.finish(complete=True)


def test_a_folder_is_searched_in_the_embedded_index(tmp_path):
    check_folder(tmp_path / "papers", "local")


def test_a_folder_is_searched_alike_in_a_cluster(tmp_path, cluster):
    check_folder(tmp_path / "papers", f"{cluster.url}/{cluster.new_name()}")


def test_a_book_opens_at_its_page_in_the_embedded_index(writer):
    check_book(writer("local", BOOKS))


def test_a_book_opens_at_its_page_in_a_cluster(writer, cluster, proxy):
    front, sizes = proxy(cluster.url), []

    def measured(request, forward):
        reply = forward(request)
        sizes.append(len(reply.body))
        return reply

    front.inject(measured, path="_search")
    job = writer(front.url, BOOKS, name=cluster.new_name())
    check_book(job)
    if "lang-painless" in cluster.modules:
        sizes.clear()
        assert esx.search("albatross", name=job.job.name, target=front.url)[0].page == 71
        assert 0 < max(sizes) < 30_000


def test_a_long_text_gives_the_same_passages_on_a_cluster(writer, cluster):
    # Sentences without a question among them are what a server's highlighter is slowest at.
    english = "The cells of the sample were counted. Cellular parts were not. " * 15_000
    chinese = "他们走了很远。然后回家睡觉🌊。" * 5000
    german = "Das ist ein Satz ohne Sinn. " * 3000
    texts = {
        "en": f"{english}Two Cafés had cells of a sea-wall, said the keeper. {english}Finis",
        "zh": f"{chinese}{chinese[:1500]}天黑了。灯塔看守人数了信天翁。天亮了。{chinese}",
        "de": f"{german}Die Gemeinden bauen eine Brücke. {german}Noch eine Brücke. {german}",
    }
    queries = ["cells", "cafe", "cafe cells", '"sea wall"', '"two cafes"', "keep*", "finis"]
    queries += ["信天翁", "谁数了信天翁和灯塔", "Gemeinde brucke", "who said that cafes have cells"]
    passages = []
    for to in ("local", cluster.url):
        job = writer(to, BOOKS, name=cluster.new_name())
        for language, text in texts.items():
            facts = {"language": language, "length": len(text)}
            job.write(stamped(job.put(language, {"content": text}), **facts))
        job.target.finish(complete=True)
        hits = {query: esx.search(query, name=job.job.name, target=to)[0] for query in queries}
        passages.append({q: {h.passage[a:b] for a, b in h.matches} for q, h in hits.items()})
    assert passages[0] == passages[1]
    assert "睡觉🌊。天黑了。灯塔看守人数了信天翁。天亮了。他们走了" in hits["信天翁"].passage
    assert hits["finis"].passage.endswith("Finis")


def test_a_long_text_shows_where_its_common_words_meet(writer, cluster):
    if "lang-painless" not in cluster.modules:
        pytest.skip("without scripts, the whole text is loaded")
    gap = "Nothing else was seen there on that day. " * 25
    # Either has more matches than the highlighter gives.
    apart = f"{'Cafés ' * 5}{gap}{'forêts ' * 6}{gap}sea wall {gap}Straße {gap}narwhal {gap}" * 110
    places = ["Cafés in forêts", "the sea,\n  wall and a narwhal", "Straße ﬁ narwhal"]
    text = apart + "".join(f"{place}. {gap}" for place in places)
    job = writer(cluster.url, BOOKS, name=cluster.new_name())
    job.write(stamped(job.put("book", {"content": text}), language="en", length=len(text)))
    job.target.finish(complete=True)
    wanted = {'"sea wall" narwhal': "the sea, wall and a narwhal"}
    if "analysis-common" in cluster.modules:
        wanted |= dict.fromkeys(["cafe foret", "cafe* foret", "cafe* fore*"], places[0])
        wanted |= dict.fromkeys(["strass* narwhal", '"strasse fi"'], places[2])
    for query, place in wanted.items():
        assert place in esx.search(query, name=job.job.name, target=cluster.url)[0].passage, query


def check_common_words_meet(job, rounds=20):
    gap = "Nothing else was seen there on that day. " * 8
    apart = f"{'Invoices ' * 5}{gap}{'payment ' * 5}{gap}{'café ' * 3}{gap}sea wall {gap}" * rounds
    places = ["Payment of the invoice", "the cafés by the sea wall"]
    text = apart + "".join(f"{place}. {gap * 15}" for place in places) + apart
    job.write(stamped(job.put("book", {"content": text}), language="en", length=len(text)))
    job.target.finish(complete=True)
    wanted = dict.fromkeys(["invoices payment", "payment invoice", "invoic* payments"], places[0])
    wanted |= dict.fromkeys(['"sea wall" café', "wall café sea"], places[1])
    for query, place in wanted.items():
        assert place in esx.search(query, name=job.job.name, target=job.job.to)[0].passage, query


def test_words_that_fill_a_text_are_shown_where_they_meet_in_the_embedded_index(writer):
    check_common_words_meet(writer("local", BOOKS))


@pytest.mark.parametrize("rounds", [20, 50], ids=["loaded whole", "left on the server"])
def test_words_that_fill_a_text_are_shown_where_they_meet_in_a_cluster(writer, cluster, rounds):
    check_common_words_meet(writer(cluster.url, BOOKS, name=cluster.new_name()), rounds)


def check_phrase_across_pages(job):
    pages = ["Nothing else was seen there on that day. " * 50] * 6
    pages[3:5] = [f"{pages[3]}The keeper of the\n", f"old lighthouse slept. {pages[4]}"]
    sections = [{"offset": len("".join(pages[:at])), "page": at + 1} for at in range(6)]
    text = "".join(pages)
    job.write(stamped(job.put("book", {"content": text}), length=len(text), sections=sections))
    job.target.finish(complete=True)
    for query in ['"the old"', '"keeper of the old lighthouse"', "the-old"]:
        [hit] = esx.search(query, name=job.job.name, target=job.job.to)
        assert (hit.page, hit.passage[-17:], len(hit.matches)) == (4, "The keeper of the", 1), query


def test_a_phrase_across_two_pages_is_shown_where_it_starts_in_the_embedded_index(writer):
    check_phrase_across_pages(writer("local", BOOKS))


def test_a_phrase_across_two_pages_is_shown_where_it_starts_in_a_cluster(writer, cluster):
    check_phrase_across_pages(writer(cluster.url, BOOKS, name=cluster.new_name()))


def test_the_start_of_a_word_is_found_in_any_script(writer, cluster):
    if "analysis-common" not in cluster.modules:
        pytest.skip("this build folds no letters")
    job = writer(cluster.url, BOOKS, name=cluster.new_name())
    job.write(job.put("all", {"content": "Ёлки Київський المدرسة مستشفى Þórður Straße"}))
    job.target.finish(complete=True)
    for query in ["ёлк*", "елк*", '"елки"', "київ*", "المدرسة*", "مستشفى*", "þór*", "straß*"]:
        assert len(esx.search(query, name=job.job.name, target=cluster.url)) == 1, query
    assert not esx.search("ёлка*", name=job.job.name, target=cluster.url)


@pytest.mark.parametrize("word", ["Київ", "ЁЛКИ", "воўк", "ѓавол", "ἀρχή", "Ὀδυσσεύς", "τῷδε"])
def test_a_cluster_ignores_the_accents_that_the_embedded_index_ignores(writer, cluster, word):
    if "analysis-common" not in cluster.modules:
        pytest.skip("this build folds no letters")
    job = writer(cluster.url, BOOKS, name=cluster.new_name())
    job.write(job.put("all", {"content": f"Before {word} after"}))
    job.target.finish(complete=True)
    plain = fold(word.casefold())
    for query in [word, f'"before {plain} after"', f"{plain[:-1]}*", f"{word[:-1]}*"]:
        hits = esx.search(query, name=job.job.name, target=cluster.url)
        assert [hit.exact for hit in hits] == [True], query


def test_a_form_that_was_not_guessed_is_no_misspelling(writer, cluster):
    job = writer(cluster.url, BOOKS, name=cluster.new_name())
    texts = {"es": "Ayer cantamos juntos.", "de": "Die Gemeinden.", "fr": "Les bateaux."}
    job.write(*(stamped(job.put(id, {"content": texts[id]}), language=id) for id in texts))
    job.target.finish(complete=True)
    find = partial(esx.search, name=job.job.name, target=job.job.to)
    for query, id in [("cantabas", "es"), ("cantados", "es"), ("Gemeinde", "de"), ("bateau", "fr")]:
        found = find(query)
        assert ([(hit.id, hit.exact) for hit in found], found.corrected) == ([(id, True)], None)
    assert find("cantamoz").corrected == "cantamos"


def test_the_very_words_come_first_in_the_embedded_index(writer):
    check_remembered_words(writer("local", BOOKS))


def test_the_very_words_come_first_in_a_cluster(writer, cluster):
    check_remembered_words(writer(cluster.url, BOOKS, name=cluster.new_name()))


@pytest.mark.parametrize("count", [3, 12, 30, 200])
def test_a_long_question_is_answered_by_a_cluster_with_many_languages(writer, cluster, count):
    fields = ["content", *(f"note{number}" for number in range(7))]
    mapping = {"properties": {name: {"type": "text"} for name in fields}}
    job = writer(cluster.url, Plan(index=IndexPlan(mapping)), name=cluster.new_name())
    words = [f"{a}o{b}{c}ar" for a in "bcdfglmp" for b in "lmnrs" for c in "bdgkt"][:count]
    forms = " ".join(word + ending for word in words for ending in ("", "s", "e", "en", "a", "es"))
    languages = ["ca", "cs", "da", "de", "es", "fi", "fr", "hu", "it", "nl", "pl", "pt", "sv", "tr"]
    job.write(
        *(stamped(job.put(each, dict.fromkeys(fields, forms)), language=each) for each in languages)
    )
    job.target.finish(complete=True)
    assert esx.search(" ".join(words), name=job.job.name, target=job.job.to).total == len(languages)


def test_a_question_in_a_rare_language_is_not_ranked_by_its_small_words(writer):
    job = writer("local", BOOKS)
    german = {"chat": "Wenn ich kann, hole ich mein Rad.", "help": "Ein Passwort setzt man zurück."}
    job.write(
        *(stamped(job.put(id, {"content": text}), language="de") for id, text in german.items()),
        *(stamped(job.put(str(n), {"content": "A note."}), language="en") for n in range(30)),
        stamped(job.put("waste", {"content": "The man empties the bin."}), language="en"),
    )
    job.target.finish(complete=True)
    assert [hit.id for hit in esx.search("Wie kann ich mein Passwort ändern?")] == ["help"]
    assert esx.search("man emptying bin daily")[0].matches == [(4, 7), (8, 15), (20, 23)]


def test_a_small_index_is_not_outscored_by_a_large_one(writer):
    write_small_and_large(writer, "local", "x")
    assert [hit.id for hit in esx.search("walrus")] == ["about", "mention"]


def test_nor_in_a_cluster(writer, one_cluster):
    name = one_cluster.new_name()
    write_small_and_large(writer, one_cluster.url, name)
    one_cluster.request("PUT", f"/{name}-small_1,{name}-large_1/_alias/{name}")
    found = esx.search("walrus", target=f"{one_cluster.url}/{name}")
    assert [hit.id for hit in found] == ["about", "mention"]


def test_esxs_mapping_serves_a_plain_query_and_an_upgrade_gives_it(esx, writer, cluster):
    if "analysis-common" not in cluster.modules:
        pytest.skip("this server has no stemmer")
    new, old = cluster.new_name(), cluster.new_name()
    cluster.request("PUT", f"/{old}_1", {"mappings": BOOKS.index.mappings, "aliases": {old: {}}})
    for name in (new, old):
        job = writer(cluster.url, BOOKS, name=name)
        job.write(job.put("a", {"content": "Receipts from the Café"}))
        job.target.finish(complete=True)

    def matches(name, query):
        return len(cluster.request("POST", f"/{name}/_search", {"query": query})["hits"]["hits"])

    plain = {"match": {"content": {"query": "receipt cafe", "operator": "and"}}}
    assert (matches(new, plain), matches(old, plain)) == (1, 0)
    assert matches(new, {"term": {"content": "receipts"}}) == 1
    assert len(
        esx("search", "receipt cafe", "--all", "--in", f"{cluster.url}/{old}", "--json").json
    )
    upgraded = esx("migrate", f"{cluster.url}/{old}", "--upgrade")
    assert upgraded.returncode == 0, upgraded
    assert matches(old, plain) == 1


def test_a_name_covers_every_job_that_has_it(tmp_path):
    for owner, index in (("ann", "team@hq"), ("bob", "other")):
        write_tree(tmp_path / owner / "notes", {f"{owner}.txt": "shared word"})
        chosen = {"elasticsearch.index": index}
        esx.crawl(tmp_path / owner / "notes", settings=chosen, workers=1)
    assert sorted(names(esx.search("word", name="notes"))) == ["ann.txt", "bob.txt"]


def test_a_name_brings_its_jobs_ca_file(tmp_path, one_cluster, proxy):
    front = proxy(one_cluster.url, tls=True)
    write_tree(tmp_path / "notes", {"a.txt": "word"})
    trusted = {"elasticsearch.ca_cert": str(front.ca_file)}
    to = f"{front.url}/{one_cluster.new_name()}"
    assert esx.crawl(tmp_path / "notes", to=to, settings=trusted, workers=1).ok
    assert names(esx.search("word", name="notes")) == ["a.txt"]
    assert names(esx.search("word", target=to, settings=trusted)) == ["a.txt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "03/05/2024"}, "day or its month first"),
        ({"until": "soon"}, "not a date"),
        ({"since": "2024", "until": "2023"}, "Nothing can be dated"),
        ({"offset": 10_000}, "first 10,000 hits"),
        ({"sort": "size"}, "relevance or date"),
    ],
)
def test_a_faulty_request_is_explained(writer, options, message):
    writer()
    with pytest.raises(UsageError, match=message):
        esx.search("word", **options)


def test_no_query_crashes_or_marks_outside_its_passage(writer):
    job = writer()
    texts = ["C++ café 北京大学 ½ foo-bar", "النهر الكبير ก่อน İz \x1b[0m x²", "word " * 2000]
    job.write(*(job.put(str(n), {"content": text}) for n, text in enumerate(texts)))
    pieces = st.sampled_from(
        [
            *'"“-*+#():\\/ ',
            " OR ",
            " AND ",
            " NOT ",
            "type:",
            "under:",
            *" ".join(texts[:2]).split(),
        ]
    )
    queries = st.lists(pieces | st.text(st.characters(), max_size=6), max_size=12).map("".join)
    with closing(esx.open_searcher()) as searcher:

        @settings(
            max_examples=200,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(queries, st.booleans())
        @example("word " * 2000, False)
        @example("北" * 10_000, False)
        @example('"' * 10_000, False)
        @example("a-" * 5000, True)
        @example("under:" + "x/" * 4000, False)
        def check(query, every_word):
            found = searcher.search(SearchRequest(query, all=every_word))
            assert len(found) == found.total <= len(texts)
            for hit in found:
                assert all(0 <= start < end <= len(hit.passage) for start, end in hit.matches)
                assert hit.exact or not every_word

        check()


def check_shared_index(tmp_path, to):
    # The two names have one slug, and the second job's family of owners is not the first one's.
    jobs = {"team@hq": "ann", "team hq": "bob", None: "eve"}
    for name, folder in jobs.items():
        write_tree(tmp_path / folder, {f"{folder}.txt": f"a shared word from {folder}lander"})
        index = {"elasticsearch.index": "shared"} if to == "local" else {}
        assert esx.crawl(tmp_path / folder, name=name, to=to, settings=index, workers=1).ok
    for name, folder in jobs.items():
        for target in (None, to):
            for query in ("word", "is there any shared word"):
                found = esx.search(query, name=name or folder, target=target)
                assert (names(found), found.total) == ([f"{folder}.txt"], 1)
                assert found.facets["folder"] == {str(tmp_path / folder): 1}
    assert esx.search("boblandre", name="team@hq").corrected is None
    assert esx.search("word", target=to).total == 3


def test_a_name_shows_only_its_own_documents_of_a_shared_index(tmp_path):
    check_shared_index(tmp_path, "local")


def test_also_in_a_cluster(tmp_path, cluster):
    check_shared_index(tmp_path, f"{cluster.url}/{cluster.new_name()}")


def test_a_cluster_that_forbids_expensive_queries_is_searched(tmp_path, cluster, proxy, caplog):
    def is_expensive(request):
        return re.search(
            rb'"((match_bool_)?prefix|regexp|wildcard|fuzzy|script_score)":', request.body
        )

    reason = {"type": "exception", "reason": "'search.allow_expensive_queries' is set to false"}
    front = proxy(cluster.url)
    refusal = json_response({"error": reason}, 400)
    front.inject(lambda request, forward: refusal, path="_search", when=is_expensive)
    many = " ".join(f"receipa{number}" for number in range(1500)) + " zebra receipaz"
    root = tmp_path / "papers"
    write_tree(root, FILES | {"many.txt": many})
    assert esx.crawl(root, to=f"{front.url}/{cluster.new_name()}", workers=1).ok
    find = partial(esx.search, name="papers")

    assert sorted(names(find("receipt", under=root / "tax"))) == ["bundle.md", "receipt.txt"]
    assert names(find("receipt -under:tax")) == ["fare.txt"]
    assert names(find("Stadt Gemeinden")) == ["haus.txt"]
    assert ("inside a file's name" in caplog.text) == ("analysis-common" not in cluster.modules)
    assert find("receipt*").total == 3 and "only 50 words" in caplog.text
    assert names(find('"zebra receipa*"')) == ["many.txt"]


def test_a_folder_is_found_however_its_accents_are_stored(tmp_path):
    write_tree(tmp_path / "in", {"Bu\u0308ro/a.txt": "word", "b.txt": "word"})
    esx.crawl(tmp_path / "in", workers=1)
    assert names(esx.search("word under:B\u00fcro")) == ["a.txt"]
