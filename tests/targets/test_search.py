import unicodedata

import pytest

from esx import IndexPlan, Layout, Plan, UsageError, search
from esx.targets.analysis import fold

DOCUMENTS = {
    "cpp": "Templates in C++ are compiled.",
    "c": "C is C, and vitamin C is not C.",
    "sharp": "Generics in C# differ.",
    "dash": "Set the foo-bar option.",
    "apart": "A bar stands far from the foo.",
    "accent": "Un café crème à l'École.",
    "plain": "The cafe sells a naive creme.",
    "decomposed": unicodedata.normalize("NFD", "Mein Müsli"),
    "ligature": "An eﬃcient ﬁlter on the Straße.",
    "chinese": "我们在北京大学学习。",
    "reversed": "京北的学生",
    "japanese": "東京タワーとインデックスサーバーです。",
    "korean": "서울에서 한국어를 배웁니다.",
    "greek": "Η Αθήνα και ο ΚΌΣΜΟΣ",
    "hindi": "यह हिन्दी भाषा है",
    "power": "It held 10⁶ cells in each km², as Lindqvist¹ says.",
    "room": "Meet in room 106, on the last templzz floor.",
    "joined": "O'Brien’s parse_http_header came from Łódź.",
    "narrow": "ｶﾞｲﾄﾞﾌﾞｯｸ ٢٠٣١",
    "universe": "The universe is wide, and walking.",
    "university": "The university is old, and walks.",
    "long": "filler words " * 5000 + "the Needle\x1b[31m in a haystack " + "more filler " * 50,
}
QUERIES = {
    "c++": "cpp",
    "C#": "sharp",
    "c++ templates": "cpp",
    "foo-bar": "dash",
    "bar foo": "apart dash",
    '"foo bar"': "dash",
    "stands:foo": "apart",
    '"foo': "apart dash",
    "(foo": "apart dash",
    "foo AND option": "dash",
    "foo NOT option": "apart",
    "generics OR templates": "cpp sharp",
    "NOT vitamin": "c",
    "templ*": "cpp room",
    "106": "room",
    "10⁶": "power",
    "km2": "power",
    "lindqvist": "power",
    "o'brien": "joined",
    "http lodz": "joined",
    "parse_http_header": "joined",
    "ガイドブック": "narrow",
    "2031": "narrow",
    "universe -university": "universe",
    "walking -walks": "universe",
    "vitamin -c": "c",
    "vitamin NOT c": "",
    'vitamin -"c"': "",
    "a bar stands -far from the foo, a bar": "apart",
    "cafe -un": "accent",
    "foo vitamin": "",
    "cafe": "accent plain",
    "CAFÉ": "accent plain",
    "naïve": "plain",
    '"cafe creme"': "accent",
    "ecole": "accent",
    "müsli": "decomposed",
    "musli": "decomposed",
    "efficient filter": "ligature",
    "ﬁlter strasse": "ligature",
    "北京": "chinese",
    "大学": "chinese",
    "東京タワー": "japanese",
    "サーバー": "japanese",
    "한국어": "korean",
    "αθηνα κοσμος": "greek",
    "हिन्दी": "hindi",
    "needle": "long",
    "budget": "named",
    "resume 2020": "named",
    "Résumé_budget-2020.pdf": "named",
    "pdf": "named",
    "urgent": "named",
    "unsearched": "",
}
#: What a server cannot find without the filters in esx's mapping.
NEED_ANALYSIS = {"km2", "ガイドブック", "2031"}
NONSENSE = ['"', "'", "*", ":", "(", "", " ", "\\", "/a/", "AND", "OR OR", "a NOT", "\0", "\udcff"]
NONSENSE += ["NEAR(a b)", "{a}: ^b~2", "🥰", "++", "w" * 3000, " ".join(map(str, range(400)))]
PLAN = Plan(
    layout=Layout(title=("title", "file.name"), link="url"),
    index=IndexPlan(
        {
            "properties": {
                "content": {"type": "text"},
                "file": {"properties": {"name": {"type": "keyword"}, "type": {"type": "text"}}},
            }
        }
    ),
)


def check_searching(job, queries=QUERIES):
    file = {"name": "Résumé_budget-2020.pdf", "type": "unsearched"}
    job.write(
        *(job.put(id, {"content": text}) for id, text in DOCUMENTS.items()),
        job.put("named", {"file": file, "url": "file:///r.pdf", "tags": ["urgent"]}),
        job.put("in-title", {"title": "Rivers", "content": "Water flows."}),
        job.put("in-text", {"title": "Water", "content": "It flows in rivers and in pipes."}),
    )
    job.target.finish(complete=True)

    def find(query):
        return search(query, name=job.job.name, target=job.job.to)

    found = {query: find(query) for query in queries}
    exact = {q: " ".join(sorted(hit.id for hit in hits if hit.exact)) for q, hits in found.items()}
    assert exact == queries
    assert all(hit.matches for hits in found.values() for hit in hits)

    def marked(query):
        hit = found[query][0]
        return [hit.passage[start:end] for start, end in hit.matches]

    assert marked("c++") == ["C++"]
    assert marked("efficient filter") == ["eﬃcient", "ﬁlter"]
    assert marked("北京") == ["北京"]
    assert marked("needle") == ["Needle"]
    [long], [named] = found["needle"], found["budget"]
    assert len(long.passage) < 300 and "\x1b" not in long.passage
    assert (named.title, named.location) == ("Résumé_budget-2020.pdf", "file:///r.pdf")
    assert [hit.id for hit in find("rivers")] == ["in-title", "in-text"]
    assert "universe" not in [hit.id for hit in find("universe is -wide and walking")]
    for query in NONSENSE:
        assert len(find(query)) <= 10
    for form in ("w{} OR", "-w{}", "w{}*", '"w{}"', "under:w{}"):
        with pytest.raises(UsageError, match="may have 100 phrases"):
            find(" ".join(map(form.format, range(101))))


def test_any_query_works_on_the_embedded_index(writer):
    check_searching(writer("local", PLAN))


def test_any_query_works_on_a_cluster(cluster, writer):
    queries = QUERIES
    if "analysis-common" not in cluster.modules:
        queries = {query: ids for query, ids in QUERIES.items() if query not in NEED_ANALYSIS}
    check_searching(writer(cluster.url, PLAN, name=cluster.new_name()), queries)


def test_an_index_that_esx_did_not_write_can_be_searched(one_cluster):
    name = one_cluster.new_name()
    where = f"{one_cluster.url}/{name}"
    with pytest.raises(UsageError, match="There is no index"):
        search("word", target=where, limit=5)
    book = {"name": "Germinal", "year": 1885, "author": {"name": "Émile Zola"}}
    one_cluster.request("PUT", f"/{name}/_doc/7?refresh=true", book)
    [hit] = search("emile 1885", target=where, limit=5)
    assert (hit.title, hit.location, hit.passage) == ("Germinal", "7", "1885 Émile Zola")


@pytest.mark.parametrize(
    "words",
    [
        "où né ça Größe Fußgänger œuvre eﬃcient",
        "żółć příliš çalışıyor đường țară ἀρχή τῷδε её",
        unicodedata.normalize("NFD", "kávéház résumé l'été Müller's"),
    ],
    ids=["western", "eastern", "decomposed"],
)
def test_accents_are_ignored_in_a_mapping_without_analysis(cluster, words):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}", {"mappings": {"properties": {"content": {"type": "text"}}}})
    for id, text in [("with", f"red {words} green blue"), ("without", "red green blue")]:
        cluster.request("PUT", f"/{name}/_doc/{id}?refresh=true", {"content": text})

    def found(query):
        return [hit.id for hit in search(query, target=f"{cluster.url}/{name}", all=True)]

    plain = fold(words.casefold())
    for query in [unicodedata.normalize("NFC", words), plain]:
        assert found(f'"red {query} green"') == found(f'"red {query} gre*"') == ["with"]
        assert found(f"red green blue {query}") == ["with"]
        assert not found(f'"green {query} red"')
    for word in plain.split():
        assert found(word) == found(f"{word}*") == ["with"], word
        assert found(f'red green blue pink OR red -"{word}"') == ["without"], word


def test_a_bare_url_means_the_live_indices_that_esx_wrote(one_cluster, proxy, writer):
    live, retired, foreign = (one_cluster.new_name() for _ in range(3))
    for name in (live, retired):
        job = writer(one_cluster.url, name=name)
        job.write(job.put("a", {"content": "word"}))
        job.target.finish(complete=True)
    one_cluster.request("DELETE", f"/{retired}_1/_alias/{retired}")
    one_cluster.request("PUT", f"/{retired}_1/_block/write")
    one_cluster.request("PUT", f"/{foreign}/_doc/a?refresh=true", {"content": "word"})

    def only_this_tests(request, forward):
        request.target = request.target.replace("/*", f"/{live[:-4]}*", 1)
        return forward(request)

    front = proxy(one_cluster.url)
    front.inject(only_this_tests, path=r"^/\*")
    assert [hit.index for hit in search("word", target=front.url, limit=5)] == [f"{live}_1"]


def test_the_last_of_many_fields_is_searched(cluster, writer):
    job = writer(cluster.url, PLAN, name=cluster.new_name())
    fields = {f"field{number:03}": "filler" for number in range(200)}
    job.write(job.put("wide", fields | {"zone": "red foxes run"}))
    job.target.finish(complete=True)
    [hit] = search("run red foxes", name=job.job.name, target=job.job.to)
    assert hit.exact
