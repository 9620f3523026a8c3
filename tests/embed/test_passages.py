"""How a text is cut."""

import random
from itertools import pairwise

import pytest
from embed.conftest import prose

from esx.embedding.passages import LONGEST, cut, passage_text

TEXTS = {
    "paragraphs": "\n\n".join(prose(60)),
    "Windows lines": "\r\n\r\n".join(prose(60)),
    "one line": " ".join(prose(60)),
    "no sentences": " ".join(prose(60)).replace(".", ""),
    "no spaces": "x" * 10_000,
    "one sentence again and again": "All work and no play. " * 2000,
    "Chinese": "".join(f"大雨将于第{n}天傍晚抵达北部沿海地区。" for n in range(400)),
}


def texts(text):
    return [passage_text(text, span) for span in cut(text)]


@pytest.mark.parametrize("name", TEXTS)
def test_passages_hold_every_word_once_and_fit_a_model(name):
    text, longest = TEXTS[name], LONGEST // (3 if name == "Chinese" else 1)
    spans = cut(text)
    assert "".join("".join(text[a:b] for a, b in spans).split()) == "".join(text.split())
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert all(longest // 5 < end - start <= longest for start, end in spans)


def test_no_passage_crosses_the_start_of_a_section():
    text = "First page.\nSecond page.\n - \nFourth."
    assert [text[a:b] for a, b in cut(text, [0, 12, 25, 29, 999])] == [
        "First page.",
        "Second page.",
        "Fourth.",
    ]


@pytest.mark.parametrize("between", ["\n\n", "\n"])
def test_an_edit_or_an_insertion_anywhere_changes_at_most_three_passages(between):
    paragraphs, rng = prose(120), random.Random(1)
    before = set(texts(between.join(paragraphs)))
    for at, new in enumerate(prose(120, seed=2)):
        words = paragraphs[at].split()
        words.insert(rng.randrange(len(words)), "and so on")
        for changed in ([" ".join(words)], [new, paragraphs[at]], [new]):
            edited = [*paragraphs[:at], *changed, *paragraphs[at + 1 :]]
            assert 1 <= len(set(texts(between.join(edited))) - before) <= 3
