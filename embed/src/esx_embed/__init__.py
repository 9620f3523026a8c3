"""Models that turn text into vectors: ONNX files on this machine, or an HTTP endpoint."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from esx import Job, UsageError, hookimpl

if TYPE_CHECKING:
    from esx_embed.onnx_model import OnnxModel

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


def embed_model(job: Job) -> tuple[str, str | None]:
    if job.embed.url:
        if not job.embed.model:
            raise UsageError("Name the model that embed.url serves: --set embed.model=NAME")
        return job.embed.model, job.embed.revision
    from esx_embed.files import identify

    return identify(job.embed.model or DEFAULT_MODEL, job.embed.revision, job.folder)


@hookimpl(trylast=True)
def embed(texts: Sequence[str], purpose: str, job: Job) -> Sequence[Sequence[float]]:
    prefix = job.embed.query_prefix if purpose == "query" else job.embed.passage_prefix
    if job.embed.url:
        from esx_embed.endpoint import Endpoint

        return job.shared(Endpoint).embed(texts, prefix or "")
    return [job.shared(_load).embed(text, purpose, prefix) for text in texts]


def _load(job: Job) -> "OnnxModel":
    from esx_embed.files import locate
    from esx_embed.onnx_model import OnnxModel

    return OnnxModel(locate(job.embed.model or DEFAULT_MODEL, job.embed.revision, job.folder))
