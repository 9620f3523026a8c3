"""Run a model with ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Encoding, Tokenizer

from esx import UsageError, describe
from esx_embed.files import gpu_providers, weights_in
from esx_embed.halving import halves
from esx_embed.recipe import Recipe

_POOLED = "sentence_embedding"


class OnnxModel:
    """Takes one text at a time, on one thread; esx runs a process on each core.

    On a CPU a batch gains nothing, wastes work on padding and swells memory. With quantised
    weights it would also make a text's vector depend on the others in its batch.
    """

    def __init__(self, folder: Path) -> None:
        self._recipe = Recipe.of(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        weights, providers = weights_in(folder), [*gpu_providers(), "CPUExecutionProvider"]
        try:
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._session = onnxruntime.InferenceSession(weights, options, providers=providers)
        # Neither library has a class for its errors.
        except Exception as error:
            raise UsageError(f"Cannot load the model in {folder}: {describe(error)}") from None
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]
        known = _inputs_for(self._tokenizer.encode(""))
        if set(self._inputs) - known.keys() or (self._recipe.projects and self._output != _POOLED):
            raise UsageError(
                f"{weights} does not give vectors from tokens alone."
                " Export it with sentence-transformers, or serve it and set embed.url."
            )

    def embed(self, text: str, purpose: str, prefix: str | None = None) -> Any:
        start = self._recipe.prefixes[purpose] if prefix is None else prefix
        tokens = self._tokenizer.encode(start + text)
        if len(tokens.ids) <= self._recipe.length:
            return self._run(tokens)
        if len(text) < 2:
            raise UsageError("The prefix is longer than the texts that the model takes.")
        return sum(self.embed(part, purpose, prefix) for part in halves(text)) / 2

    def _run(self, tokens: Encoding) -> Any:
        values = _inputs_for(tokens)
        feed = {name: np.array([values[name]], dtype=np.int64) for name in self._inputs}
        states = self._session.run([self._output], feed)[0][0]
        if states.ndim == 1:
            return states
        match self._recipe.pooling:
            case "cls":
                return states[0]
            case "lasttoken":
                return states[-1]
            case "max":
                return states.max(axis=0)
        return states.mean(axis=0)


def _inputs_for(tokens: Encoding) -> dict[str, Any]:
    return {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
        "position_ids": range(len(tokens.ids)),
    }
