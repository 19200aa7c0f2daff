"""`romani predict`."""

from pathlib import Path
from typing import Annotated

import typer

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption, print_notice
from romani_assets.cli.options import parse_names
from romani_assets.errors import StudyError

app = typer.Typer()


@app.command(context_settings={"ignore_unknown_options": True})  # A form such as -av is not an option.
def predict(
    source: Annotated[
        list[str], typer.Option(help="The sample that the form is from. Repeat it for several sources.")
    ],
    target: Annotated[str, typer.Option(help="The sample whose form is predicted.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="FORM", help="The form to transfer, or one per source.")
    ] = None,
    system: Annotated[str, typer.Option(help="The system's name.")] = "multi_source",
    slot: Annotated[str, typer.Option(help="1SG to 3PL, or UNK (default: inferred from a pronoun).")] = "",
    file: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A CSV, TSV or xlsx table: a column of forms per source, and optional slots.",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="A LoRA system's seed (default: the lowest trained).")
    ] = None,
    nbest: Annotated[
        int | None, typer.Option(min=1, max=50, help="Print this many forms with confidences.")
    ] = None,
    study: StudyOption = CURRENT_DIRECTORY,
) -> None:
    """Predict a form, or a file of forms, with a trained system."""
    from romani_assets.api.prediction import read_dataset
    from romani_assets.form_transfer.form_lists import read_source_forms
    from romani_assets.form_transfer.prediction import Predictor

    if unknown := [word for word in words or () if word.startswith("--")]:
        raise StudyError(f"predict has no option {unknown[0]}. See `romani predict --help`.")
    if bool(words) == bool(file) or (file and nbest):
        raise StudyError("Give either one FORM, or --file without --nbest.")
    dataset = read_dataset(study)
    if not set(source) <= dataset.varieties.keys():
        source = [name for names in source for name in parse_names(names)]
    model = Predictor(dataset, system, source, target, seed)
    if file:
        requests = read_source_forms(file, dataset.protocol.encoding, source)
    else:
        requests = [([" ".join(words or ())] if len(source) == 1 else words or [], slot)]
    if nbest:
        lines = [f"{form}\t{confidence:.3f}" for form, confidence in model.nbest(*requests[0], nbest)]
    else:
        lines = model.predict([form for form, _ in requests], [given or slot for _, given in requests])
    for line in lines:
        typer.echo(line)
    if model.untrained:
        print_notice(f"Notice: {source[0]} → {target} is an untrained direction: no score covers it.")
    for number in model.degenerate:
        print_notice(
            f"Notice: the output for form {number} is degenerate; it is printed as the model gave it."
        )
