"""The `csw` section of a job file."""

from typing import Annotated, Literal

from msgspec import Meta

from esx import Settings, setting

AxisOrder = Literal["auto", "lon-lat", "lat-lon", "east-south"]


class CswSettings(Settings, frozen=True):
    url: Annotated[
        str | None, setting("The endpoint or folder, if no source is typed.", alters=False)
    ] = None
    mapping: Annotated[
        tuple[str, ...],
        setting(
            "Mapping files; a record gets the first that applies. Else the built-in ones.",
            alters=False,
        ),
    ] = ()
    output_schema: Annotated[
        str,
        setting(
            "`iso`, `iso3`, `fgdc`, `dc` or a schema's URI. `auto` is what the mapping reads, else"
            " ISO if offered.",
            alters=False,
        ),
    ] = "auto"
    type_names: Annotated[
        str | None,
        setting("The type to query. Else `csw:Record` or `gmd:MD_Metadata`.", alters=False),
    ] = None
    method: Annotated[
        Literal["auto", "GET", "POST"],
        setting("`auto` is GET, or POST if the server refuses that.", alters=False),
    ] = "auto"
    page_size: Annotated[int, setting("Records asked for in one request.", alters=False, ge=1)] = 50
    start: Annotated[int, setting("Position of the first record.", alters=False, ge=1)] = 1
    limit: Annotated[
        Annotated[int, Meta(ge=1)] | None, setting("The most records to read.", alters=False)
    ] = None
    filter: Annotated[
        str | None, setting("A CQL filter, such as `dc:type = 'dataset'`.", alters=False)
    ] = None
    concurrency: Annotated[int, setting("Requests at once.", alters=False, ge=1, le=64)] = 4
    username: Annotated[str | None, setting("For basic authentication.", alters=False)] = None
    password: Annotated[str | None, setting("For basic authentication.", secret=True)] = None
    axis_order: Annotated[
        AxisOrder,
        setting(
            "How to read a Dublin Core box. `auto` goes by its CRS, or by a mapping file's own"
            " `coordinates`; `east-south` is for servers whose lower corner is east and south."
        ),
    ] = "auto"
    remove_deleted: Annotated[
        bool, setting("Delete records that left the source, or the filter.", alters=False)
    ] = True
