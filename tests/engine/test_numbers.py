import esx
from support.stores import write_tree

PLUGIN = """
from esx import hookimpl

@hookimpl
def map(document):
    score = None if "fine" in document.fields["content"] else float("inf")
    document.fields["ranking"] = {"scores": [0.5, score]}
"""


def test_a_number_that_json_cannot_hold_fails_its_document(root, tmp_path):
    write_tree(root, {"a.txt": "fine", "b.txt": "endless"})
    (plugin := tmp_path / "scores.py").write_text(PLUGIN)
    report = esx.crawl(str(root), plugins=[str(plugin)], workers=1)
    assert (report.indexed, report.failed) == (1, 1)
    assert "ranking.scores[1] is inf" in report.failures[0].reason
