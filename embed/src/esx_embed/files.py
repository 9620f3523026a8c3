"""Find a model's files, in a folder or on the Hugging Face hub."""

import hashlib
import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from esx import Unavailable, UsageError, describe, full_path, pip_install

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_TOKENIZER = "tokenizer.json"
_CONFIGURATION = (
    _TOKENIZER,
    "tokenizer_config.json",
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
_FULL = ("onnx/model.onnx", "model.onnx")
# Weights of eight bits give nearly the same vectors, and a CPU is much faster with them.
_QUANTISED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")


def identify(model: str, revision: str | None, base: str | None) -> tuple[str, str]:
    """The model's name, and a revision that stands for just these files."""
    if not all(map(find_spec, _LIBRARIES)):
        raise UsageError(f"Search by meaning needs more packages: {pip_install('esx-core[embed]')}")
    if folder := _folder(model, base):
        return str(folder), _digest(folder)
    return model, revision if revision and _is_commit(revision) else _download(model, revision).name


def locate(model: str, revision: str | None, base: str | None) -> Path:
    """The folder with the model's files. Once a commit is downloaded, the hub is not asked."""
    return (
        _folder(model, base)
        or (revision and _downloaded(model, revision))
        or _download(model, revision)
    )


def gpu_providers() -> list[str]:
    import onnxruntime

    return [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]


def weights_in(folder: Path) -> Path:
    return folder / _weights(str(folder), _present(folder))


def _weights(model: str, files: Collection[str]) -> str:
    order = (*_FULL, *_QUANTISED) if gpu_providers() else (*_QUANTISED, *_FULL)
    found = next((name for name in order if name in files), None)
    if not found or _TOKENIZER not in files:
        raise UsageError(f"{model} is no ONNX model: it needs {_TOKENIZER} and {_FULL[0]}.")
    return found


def _present(folder: Path) -> list[str]:
    return [name for name in (*_CONFIGURATION, *_FULL, *_QUANTISED) if (folder / name).is_file()]


def _folder(model: str, base: str | None) -> Path | None:
    if os.path.isdir(path := full_path(model, base)):
        return Path(path)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise UsageError(f"There is no folder {path}. A model of the hub is named OWNER/NAME.")
    return None


def _digest(folder: Path) -> str:
    files = [folder / name for name in _present(folder)]
    _weights(str(folder), _present(folder))
    try:
        hashes = (_file_digest(file, file.stat().st_mtime_ns) for file in files)
        return hashlib.sha256(b"".join(hashes)).hexdigest()[:40]
    except OSError as error:
        raise UsageError(f"Cannot read the model: {describe(error)}.") from None


@cache
def _file_digest(path: Path, modified: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_commit(revision: str) -> bool:
    return re.fullmatch("[0-9a-f]{40}", revision) is not None


def _downloaded(model: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(model, _TOKENIZER, revision=revision)
    with suppress(UsageError):
        if isinstance(tokenizer, str) and weights_in(Path(tokenizer).parent):
            return Path(tokenizer).parent
    return None


def _download(model: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    try:
        info = model_info(model, revision=revision, timeout=30)
        files = [each.rfilename for each in info.siblings or ()]
        weights = _weights(model, files)
        # The weights come last, so a folder that has them is complete.
        others = [name for name in files if name in (*_CONFIGURATION, f"{weights}_data")]
        for name in (*others, weights):
            hf_hub_download(model, name, revision=info.sha)
        # Asked for by its branch, the commit is noted as that branch's, for use without a network.
        return Path(hf_hub_download(model, _TOKENIZER, revision=revision)).parent
    except UsageError:
        raise
    # The client raises errors of its own, of its HTTP library and of the system.
    except Exception as error:
        if found := _downloaded(model, revision):
            return found
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise UsageError(
                f"The hub does not give the model {model} (HTTP {status})."
                " Check embed.model and embed.revision."
            ) from None
        raise Unavailable(
            f"Cannot download the model {model}: {describe(error)[:200].rstrip('.')}."
            " Without a network, give its folder as embed.model."
        ) from None
