"""`romani fill`."""

from pathlib import Path
from typing import Annotated

import typer

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption, print_notice
from romani_assets.errors import StudyError

app = typer.Typer()


@app.command()
def fill(
    table: Annotated[
        Path | None,
        typer.Argument(
            exists=True, dir_okay=False, help="A CSV, TSV or xlsx table: an id column, then one per sample."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the filled table.")
    ] = None,
    train: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", exists=True, dir_okay=False, help="Learn from this table alone."),
    ] = None,
    segmented: Annotated[
        bool, typer.Option("--segmented", help="Cells are space-separated segments.")
    ] = False,
    details: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write confidences, alternatives and evidence as CSV."),
    ] = None,
    include_sealed: Annotated[
        bool,
        typer.Option("--include-sealed", help="Without TABLE: also predict the gaps of sealed test items."),
    ] = False,
    study: StudyOption = CURRENT_DIRECTORY,
) -> None:
    """Predict the `?` cells of TABLE from the other samples. Without TABLE, fill a study's gaps."""
    if table is None:
        if output or train or segmented or details:
            raise StudyError("--output, --train, --segmented and --details need a TABLE.")
        _fill_study(study, include_sealed)
    elif output is None:
        raise StudyError("Give --output FILE. The input table is never overwritten.")
    else:
        _fill_table(table, output, train, segmented, details)


def _fill_study(study: Path, include_sealed: bool) -> None:
    """Predict the missing forms of `study`, and print the path of their spreadsheet."""
    from romani_assets.api import fill_study
    from romani_assets.form_transfer.gaps.filling import PREDICTED, SEALED

    gaps, path = fill_study(study, include_sealed)
    if path is None:
        print_notice("No form is missing.")
        return
    counts = gaps["status"].value_counts()
    print_notice(
        f"Predicted {counts.get(PREDICTED, 0):,} of {len(gaps):,} missing form(s). They are not attested, "
        "and the study never reads them as data. The filled_gaps table has them too."
    )
    if SEALED in counts:
        print_notice(
            f"Notice: {counts[SEALED]:,} gap(s) of sealed test items are listed without a prediction. "
            "`romani final-test` opens them, and --include-sealed predicts them now."
        )
    typer.echo(path)


def _fill_table(path: Path, output: Path, train: Path | None, segmented: bool, details: Path | None) -> None:
    from romani_assets.form_transfer.fill.wide import GAP, WideCells, predict_gaps
    from romani_assets.form_transfer.readers.predicted_forms import record_predictions
    from romani_assets.tabular.spreadsheets import write_csv
    from romani_assets.tabular.wide import WideTable, read_wide_table, write_wide_table

    def get_cells(table: WideTable) -> WideCells:
        return WideCells(table.cells, table.cells[table.id_column].tolist(), table.sample_columns)

    _check_destination("--output", output, [path, train])
    if details:
        _check_destination("--details", details, [path, train, output])
    table = read_wide_table(path)
    cells, training_cells = get_cells(table), get_cells(read_wide_table(train)) if train else None
    predictions = predict_gaps(cells, training_cells, segmented, explain=details is not None)
    rows = table.cells.index[predictions["position"].tolist()]
    forms = dict(zip(zip(rows, predictions["column"], strict=True), predictions["prediction"], strict=True))
    if forms:
        record_predictions(table, output, forms)
    write_wide_table(table, output, forms)
    if details:
        lists = ["alternatives", "sources", "correspondences"]
        sheet = predictions.assign(row=rows, id=table.cells[table.id_column][rows].tolist())
        sheet = sheet[["row", "id", "sample_id", "prediction", "confidence", *lists]].copy()
        sheet[lists] = sheet[lists].map("; ".join)
        sheet["confidence"] = sheet["confidence"].map("{:.3f}".format)
        write_csv(details, list(sheet.columns), sheet.to_numpy().tolist())
    hint = "" if forms else f" Write {GAP} in each cell to predict; empty cells are left as they are."
    print_notice(f"Wrote {output}. Predicted cells: {len(forms):,}.{hint}")


def _check_destination(option: str, path: Path, protected: list[Path | None]) -> None:
    if path.is_dir():
        raise StudyError(f"{option} {path} is a directory. Give a file name.")
    for other in filter(None, protected):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise StudyError(f"{option} {path} would overwrite {other}. Give another file.")
