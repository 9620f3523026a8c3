"""The settings that every job has, whatever its connector."""

from typing import Annotated, Literal

from esx.readers import ANYONE, Readers
from esx.settings.declaration import Settings, setting
from esx.settings.units import Duration, Size


class ExtractSettings(Settings, frozen=True):
    ocr: Annotated[
        bool | Literal["auto"],
        setting("`auto` reads scanned PDFs and TIFFs if Tesseract is there; `true`, all pictures."),
    ] = "auto"
    ocr_languages: Annotated[tuple[str, ...], setting("Tesseract's languages.")] = ("eng",)
    ocr_pdf: Annotated[
        Literal["auto", "never", "always"],
        setting("Which PDF pages go to OCR; `auto` is those without usable text."),
    ] = "auto"
    ocr_segmentation: Annotated[
        int, setting("Tesseract's page segmentation mode (`--psm`).", ge=1, le=13)
    ] = 1
    ocr_path: Annotated[
        str | None, setting("The `tesseract` program or its folder; else `PATH`.", alters=False)
    ] = None
    ocr_data: Annotated[str | None, setting("Tesseract's `tessdata` folder.", alters=False)] = None
    tika: Annotated[
        str | None, setting("URL of a Tika server, for the files that esx cannot read itself.")
    ] = None
    tika_for: Annotated[
        tuple[str, ...], setting("Extensions or media types that go to Tika first, or `all`.")
    ] = ()
    passwords: Annotated[
        tuple[str, ...], setting("Passwords to try on encrypted files.", secret=True)
    ] = ()
    encoding: Annotated[
        str | None, setting("The encoding of text that is not Unicode and names none, as `cp850`.")
    ] = None
    credentials: Annotated[
        bool, setting("Index private keys, and the text of files that hold passwords.")
    ] = False


class Limits(Settings, frozen=True):
    time: Annotated[Duration, setting("Time for one item; then its worker is replaced.")] = (
        Duration("5m")
    )
    memory: Annotated[Size, setting("Memory of one worker; beyond it, it is replaced.")] = Size(
        "2gb"
    )
    archive_depth: Annotated[int, setting("Levels of archives and attachments.", ge=0)] = 5
    archive_size: Annotated[Size, setting("Bytes unpacked from one file, at all levels.")] = Size(
        "1gb"
    )
    archive_members: Annotated[int, setting("Files unpacked from one file.", ge=0)] = 10_000
    download_size: Annotated[Size, setting("Bytes of one download, after decompression.")] = Size(
        "256mb"
    )
    download_time: Annotated[Duration, setting("Time for one HTTP request, start to end.")] = (
        Duration("60s")
    )


class AccessSettings(Settings, frozen=True):
    readers: Annotated[
        tuple[str, ...] | None,
        setting(
            "Who may read every document, whatever its source says:"
            " `user:NAME`, `group:NAME` or `everybody`.",
            alters=False,
        ),
    ] = None

    def __post_init__(self) -> None:
        _ = self.chosen

    @property
    def chosen(self) -> Readers | None:
        if self.readers is None:
            return None
        return Readers.of(*(ANYONE if each == "everybody" else each for each in self.readers))


class EmbedSettings(Settings, frozen=True):
    enabled: Annotated[
        bool | None, setting("As `--embed`. Any key here turns it on; else the job's last choice.")
    ] = None
    model: Annotated[
        str | None,
        setting("A folder, a model of the hub, or the endpoint's; else `Xenova/all-MiniLM-L6-v2`."),
    ] = None
    revision: Annotated[
        str | None,
        setting("The hub's commit or branch. For another model, any label of a version."),
    ] = None
    url: Annotated[str | None, setting("An endpoint with OpenAI's API for embeddings.")] = None
    api_key: Annotated[str | None, setting("Its key, or `ESX_EMBED_API_KEY`.", secret=True)] = None
    retries: Annotated[int, setting("Further tries of a request to a busy endpoint.", ge=0)] = 5
    plugins: Annotated[
        tuple[str, ...], setting("Plugins to use for their `embed` hook alone; else the job's own.")
    ] = ()
    query_prefix: Annotated[str | None, setting("Put before a query; else the model's own.")] = None
    passage_prefix: Annotated[str | None, setting("Put before a passage, likewise.")] = None
    languages: Annotated[
        tuple[str, ...], setting("Codes of the languages that the model knows; else esx tries it.")
    ] = ()
    batch_size: Annotated[int, setting("Passages in one call or request.", ge=1)] = 32
    workers: Annotated[int | None, setting("Processes that embed; else as `--workers`.", ge=1)] = (
        None
    )


class Node(Settings, frozen=True):
    host: Annotated[str, setting("Host name.")] = "127.0.0.1"
    port: Annotated[int, setting("HTTP port.", ge=1, le=65535)] = 9200
    scheme: Annotated[str, setting("`http` or `https`.")] = "http"
    url: Annotated[str | None, setting("The node's URL, in place of the three above.")] = None


class ElasticsearchSettings(Settings, frozen=True):
    urls: Annotated[tuple[str, ...], setting("URLs of the nodes.", alters=False)] = ()
    nodes: Annotated[tuple[Node, ...], setting("Nodes, by host and port.", alters=False)] = ()
    cloud_id: Annotated[str | None, setting("An Elastic Cloud id.", alters=False)] = None
    index: Annotated[str | None, setting("The index; else the job's name.", alters=False)] = None
    type: Annotated[str | None, setting("Written to the keyword field `type`.")] = None
    pipeline: Annotated[str | None, setting("An ingest pipeline for every write.")] = None
    username: Annotated[str | None, setting("Or `ESX_USERNAME`.", alters=False)] = None
    password: Annotated[str | None, setting("Or `ESX_PASSWORD`.", secret=True)] = None
    api_key: Annotated[str | None, setting("Or `ESX_API_KEY`.", secret=True)] = None
    ca_cert: Annotated[str | None, setting("A CA file, or `ESX_CA_CERT`.", alters=False)] = None
    ssl_verification: Annotated[bool, setting("Verify the certificate.", alters=False)] = True
    client_cert: Annotated[
        str | None, setting("A client certificate's PEM file, or `ESX_CLIENT_CERT`.", alters=False)
    ] = None
    client_key: Annotated[
        str | None, setting("Its key, if in another file; or `ESX_CLIENT_KEY`.", alters=False)
    ] = None
    client_key_password: Annotated[
        str | None, setting("Or `ESX_CLIENT_KEY_PASSWORD`.", secret=True)
    ] = None
    headers: Annotated[
        dict[str, str], setting("Headers for every request, or `ESX_HEADERS`.", secret=True)
    ] = {}
    aws_region: Annotated[
        str | None, setting("Sign for AWS in this region; or `ESX_AWS_REGION`.", alters=False)
    ] = None
    aws_service: Annotated[
        str | None, setting("`es`, or `aoss` for Serverless; or `ESX_AWS_SERVICE`.", alters=False)
    ] = None
    aws_profile: Annotated[
        str | None, setting("The AWS profile that signs, or `ESX_AWS_PROFILE`.", alters=False)
    ] = None
    bulk_size: Annotated[int, setting("Operations in one request.", alters=False, ge=1)] = 1000
    byte_size: Annotated[Size, setting("Bytes in one request.", alters=False)] = Size("5mb")
    flush_interval: Annotated[
        Duration, setting("The longest that an operation waits to be sent.", alters=False)
    ] = Duration("1s")
    timeout: Annotated[Duration, setting("Time for one request.", alters=False)] = Duration("60s")
    retry_for: Annotated[
        Duration, setting("How long to wait out an absent, busy or blocked server.", alters=False)
    ] = Duration("60s")


CORE_SECTIONS: dict[str, type[Settings]] = {
    "elasticsearch": ElasticsearchSettings,
    "extract": ExtractSettings,
    "limits": Limits,
    "embed": EmbedSettings,
    "access": AccessSettings,
}
#: Variables of the environment whose values must never be shown.
SECRET_VARIABLES = ("ESX_PASSWORD", "ESX_EMBED_API_KEY", "ESX_API_KEY", "ESX_CLIENT_KEY_PASSWORD")
