from typing import Annotated

import esx


class Settings(esx.Settings, frozen=True):
    name: Annotated[str, esx.setting("Written to the field `team`.")] = "everyone"


plan = esx.Plan(index=esx.IndexPlan({"properties": {"team": {"type": "keyword"}}}))


@esx.hookimpl
def map(document: esx.Document, job: esx.Job) -> None:
    document.fields["team"] = job.sections["team"].name
