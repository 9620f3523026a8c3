import itertools

import pytest

from esx import Secrets
from esx.config.assemble import assemble
from esx_fs.sources import login_for

KEY = "Zk3x9QpL0aVb7TnW2mRc5YhD"


def label(url):
    return Secrets().hide(url)


@pytest.mark.parametrize(
    ("typed", "shown", "account", "former"),
    [
        ("ssh://alice@h/~/papers", "ssh://h/~/papers", "alice", None),
        ("https://alice:sesame@h/feed", "https://h/feed", "alice", None),
        ("smb://CORP%5Cann:sesame@h/share", "smb://h/share", "CORP\\ann", None),
        ("https://sesame@h/feed", "https://h/feed", None, None),
        (f"https://{KEY}:x-oauth-basic@h/feed", "https://h/feed", None, None),
        (f"https://h/?key={KEY}", "https://h/?key=***", None, None),
        ("https://h/?token=news&page=2", "https://h/?token=***&page=2", None, None),
        ("https://h/?key=news", "https://h/?key=news", None, "https://h/?key=***"),
        ("https://h/?key=PROJ-123", "https://h/?key=PROJ-123", None, "https://h/?key=***"),
        ("https://h/?jwt=a.b.c", "https://h/?jwt=***", None, "https://h/?jwt=a.b.c"),
        ("abfs://box@acct/a", "abfs://box@acct/a", None, "abfs://acct/a"),
        ("host=h password=p", "host=h password=***", None, "host=h password=p"),
        ("/srv/a token=b", "/srv/a token=b", None, None),
    ],
)
def test_a_source_has_a_label_an_account_and_a_former_label(typed, shown, account, former):
    secrets = Secrets()
    assert secrets.hide(typed) == secrets.hide(shown) == shown
    assert secrets.account(shown) == account
    assert secrets.former_label(shown) == (former or shown)


def test_a_short_key_that_may_name_a_page_is_masked_but_stays_distinct():
    first, second = label("https://h/?key=abc123"), label("https://h/?key=abc124")
    assert first != second
    assert "abc12" not in first + second


@pytest.mark.parametrize(
    "logins",
    [
        {"ssh://alice@h/~/papers": ("alice", None), "ssh://bob@h/~/papers/": ("bob", None)},
        {"ssh://alice@h/~/a": ("alice", None), "ssh://bob@h/~/a/b": ("bob", None)},
        {"http://ann:first@h/f": ("ann", "first"), "http://bob:second@h/f": ("bob", "second")},
        {"http://api:first@h/f": ("api", "first"), "http://api:second@h/f": ("api", "second")},
        {"http://first@h/f": ("first", None), "http://second@h/f": ("second", None)},
        {"http://ann:first@h/f": ("ann", "first"), "http://h/f": None},
        {"http://h/f?token=first": None, "http://h/f?token=second": None},
    ],
)
def test_urls_that_differ_only_in_their_secrets_stay_apart_in_any_order(logins):
    outcomes = []
    for order in itertools.permutations(logins):
        secrets = Secrets()
        labels = dict(zip(order, secrets.hide_all(order), strict=True))
        assert len(set(labels.values())) == 2
        assert {url: secrets.login(shown) for url, shown in labels.items()} == logins
        for shown in labels.values():
            assert "first" not in shown and "second" not in shown
            assert secrets.hide(shown) == secrets.redact(shown) == shown
        outcomes.append(labels)
    assert outcomes[0] == outcomes[1]


def test_a_respelled_source_keeps_its_own_login():
    secrets = Secrets()
    secrets.hide_all(["ssh://alice@h/srv/a/", "ssh://bob@h/srv/b/"])
    assert [secrets.account(f"ssh://h/srv/{name}") for name in "ab"] == ["alice", "bob"]


def test_two_users_of_one_ssh_folder_are_two_sources_of_a_job():
    job, _, _ = assemble(["ssh://bob:second@127.0.0.1/~/a/", "ssh://alice:first@127.0.0.1/~/a"])
    logins = [login_for(source, job) for source in job.sources]
    assert logins == [("bob", "second"), ("alice", "first")]
    assert {job.secrets.former_label(source) for source in job.sources} == {"ssh://127.0.0.1/~/a"}
