"""The review loop's commands."""

from pathlib import Path
from typing import Annotated

import typer

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption, print_notice
from romani_assets.errors import StudyError
from romani_assets.study_directory import open_study

app = typer.Typer(help="Export a queue of doubtful forms, and import the decisions.", no_args_is_help=True)


@app.command("export")
def export_queue(
    study: StudyOption = CURRENT_DIRECTORY,
    include_sealed: Annotated[
        bool, typer.Option("--include-sealed", help="Also queue forms of test items, marked as sealed.")
    ] = False,
) -> None:
    """Write the forms that need a review to a new workbook under reports/analysis/."""
    from romani_assets.form_transfer.review.corpus import read_corpus
    from romani_assets.form_transfer.review.exporting import write_queue
    from romani_assets.form_transfer.review.queue import build_queue
    from romani_assets.form_transfer.review.suspects import select_suspects
    from romani_assets.form_transfer.splits.split_file import list_test_items
    from romani_assets.form_transfer.study import Study

    with open_study(study) as root:
        current = Study(root)
        corpus, sealed_items = read_corpus(root, current.protocol), list_test_items(current)
        suspects = select_suspects(root, corpus, () if include_sealed else sealed_items)
        queue = build_queue(corpus, suspects, sealed_items, include_sealed)
        path = write_queue(root, queue.rows)
    for review in queue.orphaned_reviews.to_dict("records"):
        message = "Notice: {file}, row {row}: review {review_id} is stale: {cause} Remove the row."
        print_notice(message.format_map(review))
    if queue.omitted_sealed_count:
        omitted = f"omitted {queue.omitted_sealed_count} form(s) of test items"
        print_notice(f"Notice: {omitted}. --include-sealed adds them.")
    counts = ", ".join(f"{n} {kind}" for kind, n in queue.rows["kind"].value_counts(sort=False).items())
    instructions = f"Queued {counts}. Fill in decision, then run `romani review import FILE`."
    print_notice(instructions if counts else "No form needs a review.")
    typer.echo(path)


@app.command("import")
def import_decisions(
    file: Annotated[Path, typer.Argument(help="The edited queue, as xlsx or CSV.")],
    study: StudyOption = CURRENT_DIRECTORY,
) -> None:
    """Add a queue's decisions to the study's reviews: all of them, or none."""
    from romani_assets.form_transfer.review.importing import import_queue
    from romani_assets.form_transfer.splits.in_memory import prepare_dataset
    from romani_assets.form_transfer.study import Study

    with open_study(study) as root:
        try:
            result = import_queue(root, Study(root).protocol, file.expanduser())
        except StudyError as error:
            raise StudyError(f"{error}\nNothing was imported.") from None
    typer.echo(
        f"Added {len(result.added)} review(s) to {result.file}; "
        f"{result.existing_count} were there already, and {result.undecided_count} row(s) have no decision."
    )
    if rows := ", ".join(map(str, result.superseded_rows)):
        print_notice(
            f"Notice: left out row(s) {rows}, which were imported before and have been decided again since."
        )
    try:
        prepare_dataset(Study(root))
    except StudyError as error:
        print_notice(f"Notice: fix this before the next run:\n{error}")
