"""A model that knows a few synonyms. It is a plugin, which logs the passages that it is given."""

import json
import os
import re
import time
import zlib

from esx import hookimpl

SIZE = 96
SAME = {
    "automobile": "car",
    "sedan": "car",
    "physician": "doctor",
    "surgeon": "doctor",
    "puppy": "dog",
    "hound": "dog",
    "voyage": "ship",
}
TOPICS = ["car", "doctor", "dog", "ship"]


def vector(text, size=SIZE, salt=""):
    values = [0.0] * size
    for word in re.findall(r"[^\W_]{3,}", text.lower()):
        if (word := SAME.get(word, word)) in TOPICS:
            values[TOPICS.index(word)] += 30
        else:
            code = zlib.crc32((salt + word).encode())
            values[len(TOPICS) + code % (size - len(TOPICS))] += 1 if code >> 31 else -1
    return values


@hookimpl
def embed(texts, purpose):
    if purpose == "passage":
        if any("poison" in text for text in texts):
            raise ValueError("this text disagrees with me")
        time.sleep(float(os.environ.get("TOY_SECONDS", 0)) * len(texts))
        with open(os.environ["TOY_LOG"], "a", encoding="utf-8") as log:
            log.write("".join(json.dumps(text) + "\n" for text in texts))
    size, salt = int(os.environ.get("TOY_SIZE", SIZE)), os.environ.get("TOY_SALT", "")
    return [vector(text, size, salt) for text in texts]
