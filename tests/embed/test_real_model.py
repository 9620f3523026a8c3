"""The default model, from the hub and from a folder."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from embed.conftest import prose

import esx
from esx_embed import DEFAULT_MODEL
from esx_embed.recipe import Recipe
from support.programs import missing

MANUAL = Path(__file__).resolve().parents[2] / "docs/meaning.md"


@pytest.fixture(scope="module")
def downloaded():
    from esx_embed.files import locate

    try:
        return locate(DEFAULT_MODEL, None, None)
    except esx.EsxError as error:
        missing(f"this test needs {DEFAULT_MODEL}: {error}")


@pytest.fixture
def copy(downloaded, tmp_path):
    unused = shutil.ignore_patterns("model.onnx")
    return Path(shutil.copytree(downloaded, tmp_path / "model", ignore=unused))


def test_pooling_length_and_prefixes_come_from_the_files(tmp_path):
    files = {
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": True,
            "pooling_mode_mean_tokens": False,
        },
        "sentence_bert_config.json": {"max_seq_length": 256},
        "tokenizer_config.json": {"model_max_length": 1e30},
        "config_sentence_transformers.json": {"prompts": {"query": "q: ", "document": "d: "}},
    }
    (tmp_path / "1_Pooling").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    assert Recipe.of(tmp_path) == Recipe("cls", 256, {"query": "q: ", "passage": "d: "}, False)


@pytest.mark.parametrize(
    ("model", "message"), [("./nowhere", "no folder"), ("{folder}", "no ONNX model")]
)
def test_what_is_no_model_is_refused(library, model, message):
    with pytest.raises(esx.UsageError, match=message):
        library.crawl(plugins=[], settings={"embed.model": model.format(folder=library.folder)})


def test_without_the_extra_the_command_that_installs_it_is_given(library, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(esx.UsageError, match=r"-m pip install .esx-core\[embed\]"):
        library.crawl(plugins=[], embed=True)


@pytest.mark.extended
def test_the_manual_gives_an_assistant_passages_with_citations(downloaded, esx, tmp_path):
    text, hub = MANUAL.read_text("utf-8"), {"HF_HUB_CACHE": downloaded.parents[2]}
    environment = esx.environment(hub)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    run = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    shell = subprocess.run(["sh", "-ec", re.search(r"(?s)```sh\n(.*?)```", text)[1]], **run)
    assert shell.returncode == 0 and re.search(r"1\. leave\.md", shell.stdout), shell

    [code] = [each for each in re.findall(r"(?s)```python\n(.*?)```", text) if "prompt" in each]
    assert len(code.splitlines()) <= 10
    # The revision is pinned, so the hub is not needed again.
    run["env"] = environment | {"HF_HUB_OFFLINE": "1"}
    result = subprocess.run([sys.executable, "-c", code], **run)
    assert re.search(r"\[1\] .*leave\.md.*\n.*sixteen weeks", result.stdout), result


@pytest.mark.extended
def test_a_folder_is_the_same_model_wherever_it_lies_until_its_files_change(library, copy, caplog):
    (copy / "sentence_bert_config.json").write_text('{"max_seq_length": 32}')
    # Far beyond the 32 tokens.
    ending = "The volcano erupted, and lava and ash buried the villages on the mountain."
    library.write({"long.txt": f"{prose(1)[0][:200]} {ending}", "plain.txt": prose(1)[0][:200]})
    library.crawl(plugins=[], settings={"embed.model": copy})
    assert library.found("magma from a crater", mode="meaning")[0] == "long.txt"
    assert library.found("which vehicle must be repaired?")[0] == "garage.txt"

    moved = copy.rename(copy.with_name("moved"))
    assert library.found("vehicle") == [] and "words alone" in caplog.text
    assert library.crawl(plugins=[], settings={"embed.model": moved}).unchanged == 5
    assert library.found("vehicle")[0] == "garage.txt"

    (moved / "1_Pooling").mkdir()
    (moved / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    with pytest.raises(esx.UsageError, match="cannot be mixed"):
        library.crawl(plugins=[])
