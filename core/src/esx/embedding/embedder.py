"""Call the `embed` hook, check what it gives, and tell one model from another."""

import dataclasses
import os
from collections.abc import Sequence
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from esx import settings
from esx.embedding.model import Choice, Model, with_key
from esx.errors import EsxError, ItemError, Unavailable, UsageError
from esx.escapes import pip_install
from esx.job import Job, digest
from esx.plugins.declarations import plugin_sections
from esx.plugins.digests import code_digest
from esx.plugins.hooks import embed_hook
from esx.plugins.loading import installed, load_plugin, plugins_by_name
from esx.plugins.scripts import script_fault

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

_INSTALL = f"Search by meaning needs more packages: {pip_install('esx-core[embed]')}"
# Three unrelated sentences, and then their translations. They share no word, nor a root of one.
_PROBES = (
    "The old woman bought fresh vegetables at the town square yesterday.",
    "Our computer stopped working because its disk was full.",
    "Heavy rain will reach northern coasts by Tuesday evening.",
    "Вчера пожилая женщина купила свежие овощи на городской площади.",
    "Unser Rechner lief nicht mehr, weil seine Festplatte belegt gewesen ist.",
    "大雨将于周二傍晚抵达北部沿海地区。",
)
# Quantised and full weights of one model agree to about 0.99.
_SAME = 0.97
# On a scale from unrelated (0) to equal (1), a multilingual model puts translations above this.
_TRANSLATES = 0.3


class Embedder:
    """The model that a choice leads to. It is loaded when it is first asked."""

    def __init__(self, job: Job, choice: Choice) -> None:
        if not (find_spec("numpy") and find_spec("numkong")):
            raise UsageError(_INSTALL)
        loaded = plugins_by_name(job)
        self._names, self._sections = choice.settings.plugins, choice.sections
        self._plugins = [loaded.get(name) or load_plugin(name) for name in self._names]
        self._builtin = _builtin()
        if not (self._plugins or self._builtin):
            raise UsageError(_INSTALL)
        self._hook = embed_hook((*self._builtin, *self._plugins))
        sections = {
            key: settings.read(model, choice.sections.get(key), key)
            for plugin in self._plugins
            for key, model in plugin_sections(plugin).items()
            if key not in job.sections
        }
        own = with_key(choice.settings)
        job.secrets.add([own.api_key])
        self._job = dataclasses.replace(job, embed=own, sections=job.sections | sections).unshared()

    def close(self) -> None:
        self._job.close()

    def embed(self, texts: Sequence[str], purpose: Literal["passage", "query"]) -> "Vectors":
        """A row of length 1 for each text, or of zeros. An ItemError blames these texts alone."""
        import numpy as np

        try:
            answer = self._hook(texts=list(texts), purpose=purpose, job=self._job)
            rows = None if answer is None else list(answer)
        except EsxError as error:
            error.args = (self._job.redact(str(error)),)
            raise
        except Exception as error:
            fault = script_fault(error, [plugin.__file__ or "" for plugin in self._plugins])
            kind = Unavailable if isinstance(error, OSError) else ItemError
            raise kind(self._job.redact(f"The model failed: {fault}")) from error
        try:
            vectors = np.array(rows, dtype=np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise UsageError("The model must give one vector for each text, all of one size.")
        if not np.isfinite(vectors).all():
            raise ItemError("The model gave a vector that holds NaN or infinity.")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
        return vectors

    def identify(self, known: Sequence[Model]) -> Model:
        """One of the `known` models if this is it, and else a new one. Asks it only if in doubt."""
        declared = self._declared()
        # The files of a revision are the same wherever they lie.
        by_files = declared["source"] == "files"
        keys = ("source", "revision", "query_prefix", "passage_prefix", *["name"] * (not by_files))
        alike = [each for each in known if all(getattr(each, k) == declared[k] for k in keys)]
        for model in alike:
            if model.code == declared["code"] or (model.probe and self.is_same(model)):
                return replace(model, **declared)
        measured = _measured(self.embed(_PROBES, "query"))
        behaviour = None if by_files else measured["probe"].hex() or declared["code"]
        key = digest([declared[each] for each in keys], measured["dimensions"], behaviour)
        return Model(key=key, **declared, **measured)

    def is_same(self, model: Model) -> bool:
        import numpy as np

        [vector] = self.embed(_PROBES[:1], "query")
        if len(vector) != model.dimensions:
            return False
        return not model.probe or float(vector @ np.frombuffer(model.probe, "<f2")) > _SAME

    def _declared(self) -> dict[str, Any]:
        own = self._job.embed
        if self._plugins:
            stem = os.path.basename(self._names[-1]).removesuffix(".py")
            source, name, revision = "plugin", own.model or stem, own.revision
        else:
            source = "endpoint" if own.url else "files"
            name, revision = self._builtin[-1].embed_model(self._job)
        return {
            "source": source,
            "name": name,
            "revision": revision,
            "query_prefix": own.query_prefix,
            "passage_prefix": own.passage_prefix,
            "code": digest(list(map(code_digest, self._names)), self._sections, own.url),
        }


def _builtin() -> list[ModuleType]:
    return [point.load() for point in installed("embed").values()]


def _measured(vectors: "Vectors") -> dict[str, Any]:
    """What the vectors of the probes say about a model."""
    import numpy as np

    cosines, apart = vectors @ vectors.T, ~np.eye(3, dtype=bool)
    unrelated = float(cosines[:3, :3][apart].mean())
    translated, mismatched = cosines[:3, 3:].diagonal().mean(), cosines[:3, 3:][apart].mean()
    is_multilingual = translated - mismatched > _TRANSLATES * max(1 - mismatched, 0.01)
    # A model of a narrow field may make nothing of them, and then they say nothing about it.
    is_telling = unrelated < 0.99 and vectors[0].any()
    return {
        "dimensions": vectors.shape[1],
        "probe": vectors[0].astype("<f2").tobytes() if is_telling else b"",
        "unrelated": round(max(unrelated, 0.0), 3) if is_telling else 0.0,
        "languages": () if is_multilingual or not is_telling else ("en",),
    }
