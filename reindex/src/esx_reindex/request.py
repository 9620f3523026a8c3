"""What a copy, dump or restore is asked to do."""

from dataclasses import dataclass, field, replace

from esx.cluster import Json
from esx_reindex.copier import CopyOptions
from esx_reindex.script.calling import Script, read_script
from esx_reindex.selection import Fields


@dataclass(frozen=True)
class Copy:
    """The flags of `esx reindex`, but for its two ends."""

    script: str | None = None
    options: CopyOptions = field(default_factory=CopyOptions)
    query: Json | None = None
    fields: Fields | None = None
    aliases: bool = False
    templates: bool = False
    limit: int | None = None
    log: str | None = None
    pipeline: str | None = None
    accept_loss: bool = False
    restart: bool = False
    dry_run: bool = False

    def read_script(self) -> Script:
        """With the query and fields. A document must match the script's own query too."""
        script = read_script(self.script)
        request = script.request
        if self.query:
            both = [self.query, *filter(None, [request.get("query")])]
            request = request | {"query": {"bool": {"filter": both}}}
        return replace(script, request=request, fields=self.fields)
