"""Embedding beside fastembed, and a search of a million passages beside numpy."""

import itertools
import json
import statistics
import subprocess
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import closing, suppress
from unittest.mock import patch

import numpy as np
import psutil

import esx
from benchmarks.harness import (
    Row,
    Scratch,
    at_least,
    at_most,
    esx_command,
    faster,
    measure,
    scratch,
)
from benchmarks.retrieval import Collection
from esx.embedding.passages import cut, passage_text
from esx.targets.local_index import LocalIndex, prepare_document
from esx.targets.local_vectors import PASSAGE, LocalVectors, Packed, quantised
from esx_embed import DEFAULT_MODEL
from esx_embed.files import locate
from support.downloads import cached_venv

FASTEMBED = f"""
import json, sys
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
TextEmbedding.add_custom_model(
    "peer", PoolingType.MEAN, True, ModelSource(hf="{DEFAULT_MODEL}"), 384, model_file=sys.argv[2]
)
texts = json.load(open(sys.argv[1]))
model = TextEmbedding("peer", specific_model_path=sys.argv[3])
print(len(list(model.embed(texts, batch_size=32))))
"""
# Independent dimensions are the hardest case for a search that rounds them.
MADE_UP = """
import zlib, numpy as np
from esx import hookimpl
@hookimpl
def embed(texts):
    return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=384) for text in texts]
"""
PASSAGES_EACH, QUERIES = 10, 50


def run(scale: float) -> Iterator[Row]:
    with scratch() as place, patch.dict("os.environ", place.env):
        yield from nearest(place, round(1_000_000 * scale))
    with scratch() as place:
        yield from embedding(place, round(800 * scale))


def embedding(place: Scratch, documents: int) -> Iterator[Row]:
    """Whole processes. esx also reads the files, and writes and indexes what it made."""
    from huggingface_hub import hf_hub_download

    folder = locate(DEFAULT_MODEL, None, None)
    hf_hub_download(DEFAULT_MODEL, "onnx/model.onnx")
    hf_hub_download(DEFAULT_MODEL, "special_tokens_map.json")
    some = dict(itertools.islice(Collection.read("scifact", 1).documents.items(), documents))
    Collection(some, []).write(place.path / "in")
    texts = [passage_text(text, span) for text in some.values() for span in cut(text)]
    (place.path / "texts.json").write_text(json.dumps(texts))

    crawl = esx_command("crawl", place.path / "in", "--embed", "--json")
    seconds, memory = _watched(crawl, place)
    python = cached_venv("fastembed", ["fastembed==0.9.1"]) / "bin/python"
    for weights, target in (("model", faster(1.7)), ("model_quantized", None)):
        command = [
            python,
            "-c",
            FASTEMBED,
            place.path / "texts.json",
            f"onnx/{weights}.onnx",
            folder,
        ]
        theirs = measure(command, repeat=1)
        assert int(theirs.stdout) == len(texts)
        rates = len(texts) / theirs.seconds, len(texts) / seconds
        peer, note = f"fastembed, {weights}.onnx", f"the peer took {theirs.peak_mb:,.0f} MB"
        yield Row(f"Embed {len(texts):,} passages", peer, *rates, "passages/s", target, note)
    half = len(memory) // 2
    growth, note = max(memory[half:]) / max(memory[:half]), f"{max(memory) / 1e6:,.0f} MB at most"
    yield Row(
        "Memory of all processes, second half to first", None, None, growth, "x", at_most(1.1), note
    )


def _watched(command: list[str], place: Scratch) -> tuple[float, list[int]]:
    samples, began = [], time.perf_counter()
    with patch.dict("os.environ", place.env):
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            samples.append(sum(each.memory_info().rss for each in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    assert process.returncode == 0
    return time.perf_counter() - began, samples


def nearest(place: Scratch, passages: int) -> Iterator[Row]:
    """Whole searches on an open index, with ten hits shown. numpy only finds the ten rows."""
    matrix = np.random.default_rng(0).standard_normal((passages, 384), np.float32)
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    _fill(place, matrix)
    embed = esx.load_script(str(place.path / "made_up.py")).embed
    ours, theirs, recalls = [], [], []
    with closing(esx.open_searcher()) as searcher:
        searcher.search(esx.SearchRequest("words", mode="words"))
        tracemalloc.start()
        searcher.search(esx.SearchRequest("first", mode="meaning"))
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        found = []
        for number in range(QUERIES):
            began = time.perf_counter()
            found.append(searcher.search(esx.SearchRequest(f"q{number}", mode="meaning")))
            ours.append(time.perf_counter() - began)
    for number, hits in enumerate(found):
        query, began = embed([f"q{number}"])[0].astype(np.float32), time.perf_counter()
        best = np.argpartition(matrix @ query, -10)[-10:]
        theirs.append(time.perf_counter() - began)
        recalls.append(len({hit.passage.strip("…") for hit in hits} & set(map(_text, best))) / 10)
    work, peer = f"Search {passages:,} passages", "numpy, float32"
    yield Row(
        f"{work}: the exact ten", None, None, statistics.mean(recalls), "found", at_least(0.95)
    )
    times = (1000 * statistics.median(each) for each in (theirs, ours))
    yield Row(work, peer, *times, "ms", faster(1))
    yield Row(f"{work}: memory", peer, matrix.nbytes / 1e6, memory / 1e6, "MB", faster(2))


def _text(row: int) -> str:
    return f"p{row:08}"


def _fill(place: Scratch, matrix: np.ndarray) -> None:
    """A crawl makes the index and records the model. The passages are then put straight in."""
    (place.path / "made_up.py").write_text(MADE_UP)
    (place.path / "none").mkdir()
    plugin = place.path / "made_up.py"
    assert esx.crawl(place.path / "none", name="many", embed=True, plugins=plugin).ok
    with closing(LocalIndex("many", create=False)) as index, index.transaction():
        vectors, size = LocalVectors(index), len(_text(0)) + 1
        model = vectors.model()
        for first in range(0, len(matrix), PASSAGES_EACH):
            rows, scales = quantised(matrix[first : first + PASSAGES_EACH])
            text = " ".join(map(_text, range(first, first + len(rows))))
            source = json.dumps({"content": text, "esx": {"owner": "made up"}}).encode()
            index.add([prepare_document(str(first), source)], 1)
            spans = [(size * n, size * (n + 1) - 1, scale) for n, scale in enumerate(scales)]
            vectors.add(
                str(first), model, Packed(np.array(spans, PASSAGE).tobytes(), rows.tobytes())
            )
