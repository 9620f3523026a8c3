import unicodedata

import pytest

from esx import IndexPlan, Job, Layout, Plan, UsageError
from esx.retrieval.search import search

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
    "templ*": "cpp",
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


def check_searching(job):
    file = {"name": "Résumé_budget-2020.pdf", "type": "unsearched"}
    job.write(
        *(job.put(id, {"content": text}) for id, text in DOCUMENTS.items()),
        job.put("named", {"file": file, "url": "file:///r.pdf", "tags": ["urgent"]}),
        job.put("in-title", {"title": "Rivers", "content": "Water flows."}),
        job.put("in-text", {"title": "Water", "content": "It flows in rivers and in pipes."}),
    )
    job.target.finish(complete=True)

    def find(query):
        return search(query, job.job, limit=10)

    found = {query: find(query) for query in QUERIES}
    assert {q: " ".join(sorted(hit.id for hit in hits)) for q, hits in found.items()} == QUERIES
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
    for query in NONSENSE:
        assert len(find(query)) <= 10


def test_any_query_works_on_the_embedded_index(writer):
    check_searching(writer("local", PLAN))


def test_any_query_works_on_a_cluster(cluster, writer):
    check_searching(writer(cluster.url, PLAN, name=cluster.new_name()))


def test_an_index_that_esx_did_not_write_can_be_searched(one_cluster):
    name = one_cluster.new_name()
    where = Job(to=f"{one_cluster.url}/{name}")
    with pytest.raises(UsageError, match="There is no index"):
        search("word", where, limit=5)
    book = {"name": "Germinal", "year": 1885, "author": {"name": "Émile Zola"}}
    one_cluster.request("PUT", f"/{name}/_doc/7?refresh=true", book)
    [hit] = search("emile 1885", where, limit=5)
    assert (hit.title, hit.location, hit.passage) == ("Germinal", "7", "1885 Émile Zola")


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
    assert [hit.index for hit in search("word", Job(to=front.url), limit=5)] == [f"{live}_1"]
