"""Whatever the input: masking ends, raises nothing odd, hides every secret and merges nothing."""

import contextlib
import string
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import esx
from esx import Secrets, UsageError
from esx.secrets import typed_passwords

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

NAMES = ["token", "api_key", "jwt", "pw", "user[password]", "Secret-Key", "X-Amz-Signature"]
PIECES = [
    *("://", "http", "ssh", "@", ":", "/", "?", "&", ";", "#", "=", " ", "'", '"', "[", "]", "{"),
    *("***", "%3F", "%26", "%3D", "token", "key", "password", "host", "a", "A1", "é", "\udcff"),
    *(
        "\n",
        "\\",
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
        "Zk3x9QpL0aVb7TnW2mRc",
    ),
]
noise = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
# The ends cannot turn up by chance, and show whether all of a secret has gone.
secrets_ = st.text(string.printable + "éж", max_size=12).map(lambda text: f"QZ7{text}XJ9")
words = st.text(string.ascii_lowercase, min_size=1, max_size=6)


@st.composite
def urls(draw, logins=True):
    def secret():
        return quote(draw(secrets_), safe=draw(st.sampled_from(["", "!$()*+,;=:'"])))

    login = ""
    if logins and draw(st.booleans()):
        login = f"{draw(st.sampled_from(['ann', 'bob']))}:{secret()}@"
    query = [f"{draw(st.sampled_from(NAMES))}={secret()}" for _ in range(draw(st.integers(0, 2)))]
    query += draw(st.lists(st.sampled_from(["page=1", "page=2", "key=news"]), max_size=1))
    place = draw(st.sampled_from(["h.test/feed", "h.test/@ann/feed", "[::1]:8080/"]))
    return f"https://{login}{place}?{'&'.join(draw(st.permutations(query)))}"


def leaks(text):
    return "QZ7" in text or "XJ9" in text


def mask_in_every_way(text):
    secrets = Secrets()
    for in_path in (False, True):
        with contextlib.suppress(UsageError):
            label = secrets.hide(text, in_path=in_path)
            secrets.reveal(label), secrets.account(label), secrets.former_label(label)
            keys = secrets.keys_of(label)
            secrets.reveal(keys.for_request(keys.mask(text, in_path=in_path)))
    list(typed_passwords([text]))
    for name in ("notes.txt", "job.yaml", "keys.csv"):
        esx.parse(esx.Content(esx.Resource(name), text.encode(errors="replace")), esx.Job())
    return secrets.redact(text)


@seeded
@given(noise)
def test_any_text_can_be_masked(text):
    assert isinstance(mask_in_every_way(text), str)


@pytest.mark.parametrize(
    "piece",
    [
        *("a", "a.", "A", "Ab", "a1", " ", "\n", "@", "@a", "a@", "a:", "://", "://a:b", "=", "#"),
        *("?key=", "&token=", ";key=a", "%3Ftoken%3D", "?a", "***", "/a", "pwd='", "password: "),
        *("BEGIN PRIVATE KEY ", "a" * 30 + " ", "> "),
    ],
)
def test_long_repetitive_text_does_not_hang(piece):
    # A pattern that takes quadratic time runs into the suite's time limit at this length.
    text = piece * (150_000 // len(piece))
    for start in ("https://a:b@h/?token=x&", "https://", "host=", "BEGIN PRIVATE KEY "):
        assert mask_in_every_way(start + text)


@seeded
@given(st.lists(urls(), min_size=1, max_size=4, unique=True), st.randoms(use_true_random=False))
def test_sources_stay_distinct_in_any_order_and_keep_no_secret(typed, random):
    secrets, shuffled = Secrets(), random.sample(typed, len(typed))
    labels = secrets.hide_all(typed)
    assert len(set(labels)) == len(typed)
    assert not leaks(" ".join(labels))
    assert [secrets.reveal(label, with_login=True) for label in labels] == typed
    assert secrets.hide_all(labels) == labels
    assert Secrets().hide_all(shuffled) == [labels[typed.index(url)] for url in shuffled]


@seeded
@given(urls(), words)
def test_a_label_outlasts_a_change_of_every_secret(url, change):
    assert Secrets().hide(url) == Secrets().hide(url.replace("QZ7", change))


@seeded
@given(urls(), words, st.sampled_from(["{}", "'{}'", "({})", '"{}",']))
def test_no_secret_survives_in_a_message(url, word, quoted):
    secrets = Secrets()
    secrets.hide(url)
    assert not leaks(secrets.redact(f"{word} {quoted.format(url)} {word}"))


@seeded
@given(urls(), st.lists(urls(logins=False), min_size=1, max_size=4, unique=True))
def test_links_stay_distinct_keep_no_secret_and_can_be_restored(source, links):
    secrets = Secrets()
    keys = secrets.keys_of(secrets.hide(source))
    masked = [keys.mask(link) for link in links]
    assert not leaks(" ".join(masked))
    assert [keys.mask(link) for link in masked] == masked
    assert [secrets.reveal(keys.for_request(link)) for link in masked] == links
