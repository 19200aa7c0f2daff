"""The commands that change the split: assign and unseal."""

from collections import Counter

import typer

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption
from romani_assets.errors import format_truncated
from romani_assets.study_directory import open_study

app = typer.Typer()


@app.command()
def assign(study: StudyOption = CURRENT_DIRECTORY) -> None:
    """Give a partition to each item that data/split.csv lacks. No listed item moves."""
    from romani_assets.form_transfer.splits.in_memory import prepare_corpus
    from romani_assets.form_transfer.splits.split_file import assign_new_items
    from romani_assets.form_transfer.study import Study

    with open_study(study) as root:
        current = Study(root)
        assigned = assign_new_items(current, prepare_corpus(current).__getitem__)
    counts = ", ".join(
        f"{count} to {partition}" for partition, count in Counter(assigned.values()).most_common()
    )
    typer.echo(f"Assigned new items: {counts}." if assigned else "Every item has a partition already.")


@app.command()
def unseal(study: StudyOption = CURRENT_DIRECTORY) -> None:
    """Accept that data/split.csv moves sealed items out of test. This counts as an opening of the test."""
    from romani_assets.form_transfer.splits.split_file import unseal_moved_items
    from romani_assets.form_transfer.study import Study

    with open_study(study) as root:
        items = unseal_moved_items(Study(root))
    message = f"Recorded the exposure of {len(items)} test item(s): {format_truncated(items)}."
    typer.echo(message if items else "No sealed item has left the test partition.")
