"""What an index and a job record about the model that made their vectors."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from esx.errors import Unavailable, UsageError
from esx.opening import replace_file
from esx.settings.builtin import EmbedSettings
from esx.state import home

#: The key of a Model in an index's `_meta`.
META_KEY = "esx_model"
_CHOICE_FILE = "embed.json"


class Model(Struct, frozen=True, kw_only=True):
    """A model, by what it is called and by how it behaves.

    A name proves little, since a server or a plugin may change behind it. So `probe` is the vector
    of a fixed sentence, which the model must give again before it is used.
    """

    #: Marks each document that has this model's vectors.
    key: str
    name: str
    revision: str | None
    source: Literal["files", "endpoint", "plugin"]
    query_prefix: str | None
    passage_prefix: str | None
    #: A hash of the plugins' code and settings, or of the endpoint's address.
    code: str
    dimensions: int
    probe: bytes
    #: The cosine of sentences that have nothing in common. Some models never go below 0.7.
    unrelated: float
    #: The languages that it understands. Empty if it is multilingual.
    languages: tuple[str, ...]
    #: The name of the vector in each passage. A cluster needs another for another size.
    field: str = "vector"

    @classmethod
    def in_meta(cls, meta: dict[str, Any]) -> "Model | None":
        with suppress(msgspec.ValidationError):
            return msgspec.convert(meta.get(META_KEY), cls)
        return None

    def as_meta(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode({META_KEY: self}), type=dict)

    def __str__(self) -> str:
        return self.name + (f" ({self.revision[:8]})" if self.revision else "")


class Choice(Struct, frozen=True):
    """How a job reaches its model. `sections` are the settings of the model's plugins.

    A search takes plugins and addresses only from here. An index may be anyone's, and must not
    choose what code is run or where a key is sent. It is kept apart from the ledger, to outlast it.
    """

    settings: EmbedSettings
    sections: dict[str, Any] = {}
    file: str | None = None
    model: Model | None = None

    @classmethod
    def read(cls, folder: Path) -> "Choice | None":
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((folder / _CHOICE_FILE).read_bytes(), type=cls)
        return None

    @classmethod
    def of_jobs_with(cls, model: Model) -> Iterator[tuple[Path, "Choice"]]:
        """Each with its job's folder."""
        for folder in sorted(home().glob("jobs/*")):
            if (choice := cls.read(folder)) and choice.model and choice.model.key == model.key:
                yield folder, choice

    @staticmethod
    def forget(folder: Path) -> None:
        (folder / _CHOICE_FILE).unlink(missing_ok=True)

    def save(self, folder: Path) -> None:
        public = msgspec.structs.replace(self.settings, api_key=None)
        choice = msgspec.structs.replace(self, settings=public)
        if choice == self.read(folder):
            return
        draft = folder / f"{_CHOICE_FILE}.new"
        try:
            draft.write_bytes(msgspec.json.encode(choice))
            replace_file(str(draft), str(folder / _CHOICE_FILE))
        except OSError as error:
            raise Unavailable(f"Cannot write {draft}: {error.strerror}.") from None


def with_key(settings: EmbedSettings) -> EmbedSettings:
    key = settings.api_key or os.environ.get("ESX_EMBED_API_KEY", "")
    return msgspec.structs.replace(settings, api_key=key.strip() or None)


def settings_for(model: Model, given: EmbedSettings) -> EmbedSettings:
    """For a model that no job on this machine has on record."""
    if model.source == "endpoint" and not given.url:
        raise UsageError("its endpoint is not known here. Add --set embed.url=URL")
    if model.source == "plugin" and not given.plugins:
        raise UsageError("its plugin is not known here. Add --set embed.plugins=FILE.py")
    return msgspec.structs.replace(
        given,
        model=given.model or model.name,
        revision=given.revision or model.revision,
        query_prefix=model.query_prefix,
        passage_prefix=model.passage_prefix,
    )


def given_over(recorded: EmbedSettings, given: EmbedSettings) -> EmbedSettings:
    defaults = msgspec.structs.asdict(EmbedSettings())
    typed = {k: v for k, v in msgspec.structs.asdict(given).items() if v != defaults[k]}
    return msgspec.structs.replace(recorded, **typed)


def other_model(index: str, stored: Model, wanted: Model, *, own: bool) -> UsageError:
    new = "a changed version of it" if str(stored) == str(wanted) else str(wanted)
    cure = (
        "To replace them all, run again with --restart."
        if own
        else "They are another job's, so use that model, or another index."
    )
    return UsageError(f"{index} has vectors of {stored}, which cannot be mixed with {new}. {cure}")
