"""How a model wants to be used, as its own files say."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from esx import UsageError, describe

POOLINGS = ("mean", "cls", "lasttoken", "max")
_USUAL_LENGTH = 512


@dataclass(frozen=True)
class Recipe:
    """`length` is in tokens, and `prefixes` are by purpose. `projects`: a layer follows pooling."""

    pooling: str
    length: int
    prefixes: dict[str, str]
    projects: bool

    @classmethod
    def of(cls, folder: Path) -> "Recipe":
        lengths = (
            _read(folder / "sentence_bert_config.json").get("max_seq_length"),
            _read(folder / "tokenizer_config.json").get("model_max_length"),
            _read(folder / "config.json").get("max_position_embeddings"),
        )
        prompts = _read(folder / "config_sentence_transformers.json").get("prompts") or {}
        passage = prompts.get("document") or prompts.get("passage") or prompts.get("corpus")
        return cls(
            _pooling(folder),
            int(min(filter(None, lengths), default=_USUAL_LENGTH)),
            {"query": prompts.get("query") or "", "passage": passage or ""},
            any(each["type"].endswith(".Dense") for each in _read(folder / "modules.json")),
        )


def _pooling(folder: Path) -> str:
    options = _read(folder / "1_Pooling/config.json")
    flags = (key for key, on in options.items() if on is True and key.startswith("pooling_mode_"))
    chosen = options.get("pooling_mode") or "+".join(flag.split("_")[2] for flag in flags) or "mean"
    if chosen not in POOLINGS:
        raise UsageError(f"{folder} pools by {chosen}. esx knows {', '.join(POOLINGS)}.")
    return chosen


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {describe(error)}.") from None
