"""`romani sql`."""

import json
import os
import sys
from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption, print_notice, print_table
from romani_assets.errors import StudyError

app = typer.Typer()


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="One SELECT, FROM, DESCRIBE or SHOW statement.")],
    study: StudyOption = CURRENT_DIRECTORY,
    output: Annotated[
        OutputFormat, typer.Option("--format", help="How to print the rows.")
    ] = OutputFormat.table,
) -> None:
    """Run a read-only query on the warehouse."""
    from romani_assets.defs.stale_tables import describe_stale_tables
    from romani_assets.storage.warehouse import run_query, try_publish_warehouse
    from romani_assets.tabular.spreadsheets import format_csv

    root = study.expanduser().absolute()
    notice = try_publish_warehouse(root) if os.access(root, os.W_OK) else None
    header, rows = run_query(root, query)
    if output == OutputFormat.csv:
        sys.stdout.write(format_csv([header, *rows]))
    elif output == OutputFormat.json:
        if repeated := [name for name, count in Counter(header).items() if count > 1]:
            raise StudyError(f"JSON cannot hold two columns called {repeated[0]!r}. Rename one with AS.")
        typer.echo(
            json.dumps([dict(zip(header, row, strict=True)) for row in rows], ensure_ascii=False, default=str)
        )
    else:
        print_table(header, rows)
    for line in filter(None, [notice, describe_stale_tables(root)]):
        print_notice(f"Notice: {line}")
