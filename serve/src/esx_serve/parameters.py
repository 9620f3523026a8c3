"""The parameters of the API, declared once for reading a request and for the OpenAPI document."""

import re
from functools import cache
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request

from esx import Reader, ReadRequest, SearchFilter, SearchRequest, UsageError, did_you_mean

MOST_HITS, MOST_CHARACTERS = 100, 1_000_000

P = TypeVar("P", bound=Struct)
Value = Annotated[str, Meta(max_length=4096)]
Index = Annotated[Value, Meta(description="A hit's index, which tells apart equal ids.")]


class NoParameters(Struct):
    pass


class SearchParameters(Struct):
    q: Annotated[str, Meta(description="Words or a question. Up to 10,000 characters.")] = ""
    all: Annotated[bool, Meta(description="Require every word, and give only exact hits.")] = False
    type: Annotated[list[Value], Meta(max_length=50, description="Such as pdf.")] = []
    under: Annotated[list[Value], Meta(max_length=50, description="A folder or a URL.")] = []
    since: Annotated[Value, Meta(description="From this year, month or day on.")] = ""
    until: Annotated[Value, Meta(description="Up to the end of this year, month or day.")] = ""
    sort: Literal["relevance", "date"] = "relevance"
    mode: Annotated[
        Literal["words", "meaning", "both"], Meta(description="Meaning needs a crawl with --embed.")
    ] = "both"
    limit: Annotated[int, Meta(ge=0, le=MOST_HITS, description="Hits to give.")] = 10
    offset: Annotated[int, Meta(ge=0, description="Hits to pass over, within 10,000.")] = 0
    folders: Annotated[int, Meta(description="The most folders in their facet, up to 1,000.")] = 20

    def request(self, reader: Reader | None) -> SearchRequest:
        only = SearchFilter(
            types=tuple(self.type),
            under=tuple(self.under),
            since=self.since or None,
            until=self.until or None,
            reader=reader,
        )
        return SearchRequest(
            self.q,
            only,
            self.all,
            self.sort,
            self.limit,
            self.offset,
            mode=self.mode,
            folders=self.folders,
        )


class OriginalParameters(Struct):
    index: Index = ""


class DocumentParameters(Struct):
    index: Index = ""
    pages: Annotated[Value, Meta(description="One page or a range of them: 3, 3-5 or 3-.")] = ""
    start: Annotated[int, Meta(ge=0, description="The first character to give.")] | None = None
    length: Annotated[
        int, Meta(ge=0, le=MOST_CHARACTERS, description="The most characters to give.")
    ] = MOST_CHARACTERS
    q: Annotated[str, Meta(description="Mark these words, and open at the first.")] = ""
    passage: Annotated[Value, Meta(description="Open at this passage of a hit.")] = ""

    def request(self, id: str, reader: Reader | None) -> ReadRequest:
        return ReadRequest(
            id,
            SearchFilter(reader=reader),
            self.index or None,
            self.q,
            self.passage,
            _page_range(self.pages),
            self.start,
            self.length,
        )


class WhyParameters(Struct):
    place: Annotated[Value, Meta(description="A path, a URL or a document's id.")]


def read_parameters(request: Request, model: type[P]) -> P:
    """An empty value, as from a form, is no value."""
    given, lists = request.query_params, _lists(model)
    for name in given.keys() - {*model.__struct_fields__, "token"}:
        hint = did_you_mean(name[:50], model.__struct_fields__)
        raise UsageError(f"There is no parameter {name[:50]!r} here.{hint}")
    values = {name: given.getlist(name) if name in lists else v for name, v in given.items() if v}
    return checked(values, model)


def checked(values: object, model: type[P]) -> P:
    try:
        return msgspec.convert(values, model, strict=False)
    except msgspec.ValidationError as error:
        fault = re.sub(r"(.*) - at `\$\.(\w+).*", r"\2: \1", str(error)).replace("`", "")
        raise UsageError(f"{fault[:200]}.") from None


@cache
def _lists(model: type[Struct]) -> frozenset[str]:
    fields = msgspec.structs.fields(model)
    return frozenset(field.name for field in fields if field.default_factory is list)


def _page_range(text: str) -> tuple[int, int] | None:
    if not text.strip():
        return None
    found = re.fullmatch(r"\s*(\d{1,9})\s*(?:([-–])\s*(\d{1,9})?\s*)?", text)
    if not found:
        raise UsageError("pages is one page or a range of them, such as 3, 3-5 or 3-.")
    first, dash, last = found.groups()
    return int(first), int(last) if last else 10**9 if dash else int(first)
