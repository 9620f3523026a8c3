"""The ledger's transitions, and what must hold after each."""

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from esx import Resource, Unavailable
from esx.ledger.comparison import FoundDocument
from esx.ledger.resources import ReadRecord
from esx.ledger.workspace import Workspace

ODD_NAME = "/docs/caf\udce9.txt"
URIS = ["/docs/a.txt", "/docs/sub/b.txt", ODD_NAME]
A, B, ODD = 1, 2, 3


@pytest.fixture
def workspace():
    workspace = Workspace("test")
    with workspace.locked("test"):
        yield workspace


@pytest.fixture
def ledger(workspace):
    with workspace.writing() as ledger:
        assert ledger.sources.register("owner", "/docs") == 1
        ledger.resources.insert(1, A, URIS)
        ledger.commit()
        yield ledger


def begin(ledger, row, *ids, digest="d1"):
    ledger.resources.begin_write(row, keep_claims=False)
    for key in ids:
        ledger.documents.claim("", key, row, digest, None)


def finish(ledger, row, documents=1, **values):
    blank = dict.fromkeys(ReadRecord.__struct_fields__) | {"truncated": False, "linked": False}
    given = {"row": row, "version": "v1", "outcome": "indexed", "documents": documents, "links": []}
    ledger.resources.finish_write(ReadRecord(**blank | given | values))


def write(ledger, row, *ids, **values):
    begin(ledger, row, *ids)
    finish(ledger, row, len(ids), **values)


def version(ledger, row):
    return next(ledger.resources.stored([row])).version


def sweep(ledger, absent=(), kept=()):
    ledger.absent.reset(absent)
    ledger.absent.release()
    return {each.document_id for page in ledger.absent.begin_deletes(kept) for each in page}


def test_a_resource_has_no_version_while_its_documents_are_on_their_way(ledger):
    write(ledger, A, "a")
    begin(ledger, A, "a", digest="d2")
    assert version(ledger, A) is None
    finish(ledger, A, version="v2")
    assert version(ledger, A) == "v2"


def test_what_was_unacknowledged_at_a_kill_is_known_but_not_trusted(ledger):
    write(ledger, A, "a")
    begin(ledger, B, "b")
    ledger.resources.recover_pending()
    assert ledger.documents.holder("", "a")[:3] == (A, True, "d1")
    assert ledger.documents.holder("", "b")[:3] == (B, True, None)
    assert ledger.documents.bounds("") == (1, 2)


def test_changes_last_only_after_a_commit(ledger, workspace):
    write(ledger, A, "a")
    ledger.commit()
    write(ledger, B, "b")
    with workspace.reading() as other:
        assert other.queries.count_documents() == 1


def test_a_failure_leaves_documents_and_outcome_alone(ledger):
    write(ledger, A, "a", links=[B])
    ledger.resources.fail(A, "the disk failed", None, parse_failure=False)
    state = ledger.queries.resource(URIS[0])
    assert (state.outcome, state.documents, state.error) == ("indexed", 1, "the disk failed")
    assert list(ledger.resources.links(A)) == [B]
    assert sweep(ledger) == set()


def test_only_parse_failures_in_a_row_add_up(ledger):
    counts = []
    for parse_failure in (True, True, False, True):
        ledger.resources.fail(A, "failed", None, parse_failure=parse_failure)
        counts.append(ledger.resources.last_visit(A).parse_failures)
    assert counts == [1, 2, 0, 1]
    assert ledger.resources.last_visit(A).failures == 4


def test_a_document_that_is_not_claimed_again_is_swept(ledger):
    write(ledger, A, "first", "second")
    write(ledger, A, "second")
    assert sweep(ledger) == {"first"}
    assert ledger.documents.holder("", "first").digest is None


def test_old_documents_stay_when_the_new_ones_are_refused(ledger):
    write(ledger, A, "old")
    begin(ledger, A, "new")
    ledger.resources.abort_write(A, [])
    ledger.resources.fail(A, "refused", None, parse_failure=False)
    assert (sweep(ledger), version(ledger, A)) == (set(), None)


def test_skipping_releases_documents_and_conflicts(ledger):
    write(ledger, A, "a")
    ledger.conflicts.add_by_duplicate_key(A, "key")
    ledger.resources.skip(A, "excluded")
    assert not ledger.conflicts.any()
    assert sweep(ledger) == {"a"}


def test_a_kept_scope_loses_nothing(ledger):
    for row in (A, B, ODD):
        write(ledger, row, str(row))
    assert sweep(ledger, [A, B, ODD], kept=[(1, "/docs/sub/")]) == {str(A), str(ODD)}


def test_the_last_copy_stays_until_its_successor_is_in_the_index(ledger):
    ledger.documents.claim("", "a", A, "d1", "key")
    ledger.conflicts.add_by_duplicate_key(B, "key")
    assert sweep(ledger, [A]) == set()
    assert [each.row for each in ledger.conflicts.candidates()] == [B]


def test_a_resource_is_forgotten_only_after_its_documents(ledger):
    write(ledger, A, "a")
    assert sweep(ledger, [A, B]) == {"a"}
    ledger.absent.forget()
    assert set(ledger.resources.rows(1, URIS).values()) == {A, ODD}


def test_a_name_that_is_not_unicode_comes_back_as_it_was(ledger):
    known, new = ledger.resources.match(1, [Resource(ODD_NAME), Resource("/docs/café.txt")])
    assert [row for _, row, *_ in known] == [ODD]
    assert [resource.uri for resource in new] == ["/docs/café.txt"]
    assert next(ledger.resources.stored([ODD])).uri == ODD_NAME


def test_a_second_holder_of_the_lock_is_refused(workspace):
    assert workspace.is_running()
    with pytest.raises(Unavailable, match="already running"), Workspace("test").locked("test"):
        pass


HOLDINGS = st.dictionaries(st.sampled_from("pqrs"), st.sampled_from(["d1", "d2"]))


@seed(1)
@settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(believed=HOLDINGS, found=HOLDINGS)
def test_after_a_comparison_the_ledger_trusts_only_what_the_index_holds(workspace, believed, found):
    with workspace.trial_copy() as ledger:
        ledger.sources.register("owner")
        for row, (key, digest) in enumerate(believed.items(), 1):
            ledger.resources.insert(1, row, [key])
            begin(ledger, row, key, digest=digest)
            finish(ledger, row)

        ledger.comparison.load(
            FoundDocument(key, 1, key, None, digest, False, False) for key, digest in found.items()
        )
        assert ledger.comparison.drop_missing("") == len(believed.keys() - found.keys())
        assert ledger.comparison.adopt("") == len(found.keys() - believed.keys())

        assert ledger.documents.count() == len(found)
        for key, digest in found.items():
            assert ledger.documents.holder("", key).digest in (digest, None)
        for row, (key, digest) in enumerate(believed.items(), 1):
            assert (version(ledger, row) == "v1") == (found.get(key) == digest)
