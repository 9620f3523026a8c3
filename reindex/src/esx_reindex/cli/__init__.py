"""The commands. `esx --help` imports them, so each loads what it needs when it runs."""

import typer

from esx_reindex.cli import indices, migrate, reindex
from esx_reindex.cli.options import SwitchesWithValues

app = typer.Typer()
app.command("reindex", cls=SwitchesWithValues)(reindex.reindex)
app.command("migrate", cls=SwitchesWithValues)(migrate.migrate)
app.command("create-index", cls=SwitchesWithValues)(indices.create_index)
app.command("add-to-alias")(indices.add_to_alias)
