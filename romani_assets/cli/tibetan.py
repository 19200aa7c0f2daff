"""The Tibetan commands. Imports are local, so that `segment` and `tag` load neither Dagster nor pandas."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption, print_notice, print_table
from romani_assets.errors import InputError, StudyError
from romani_assets.storage.layout import DEV, TEST
from romani_assets.study_directory import open_study
from romani_assets.tibetan.files import NO_PACK_NOTE, StudyFiles

MAX_DEFAULT_JOBS = 8

app = typer.Typer(help="Tibetan word segmentation and POS tagging with readable rules.", no_args_is_help=True)
review = typer.Typer(help="Review what the rules changed.", no_args_is_help=True)
app.add_typer(review, name="review")

MaxRulesOption = Annotated[
    int | None,
    Option(min=0, metavar="N", help="Export at most N botok rules. Fewer are faster and less accurate."),
]
RulesOption = Annotated[
    Path | None,
    Option(
        "--rules",
        exists=True,
        dir_okay=False,
        help="An edited .RDR file, or a further file of hand-written rules.",
    ),
]


@app.command()
def train(
    study: StudyOption = CURRENT_DIRECTORY,
    max_rules: MaxRulesOption = None,
    min_gain: Annotated[
        int | None,
        Option(min=1, metavar="N", help="A rule must correct N more tokens than it makes wrong."),
    ] = None,
    verify_all: Annotated[
        bool | None,
        Option(help="Run stock botok on every dev line, without its cached output.", show_default=False),
    ] = None,
    defaults: Annotated[bool, Option("--defaults", help="Reset the settings of earlier runs.")] = False,
) -> None:
    """Learn the rules and score them on dev. Current results are not recomputed, and settings are kept."""
    from romani_assets.tibetan.rdr.learner import Thresholds

    config = {"min_gain": Thresholds.gain, "max_rules": -1, "verify_all": False} if defaults else {}
    options = {"min_gain": min_gain, "max_rules": max_rules, "verify_all": verify_all, "append": False}
    with open_study(study, exclusive=True) as root:
        _run_training(root, config | {name: value for name, value in options.items() if value is not None})


def _run_training(root: Path, config: Mapping[str, object]) -> None:
    from romani_assets.defs.launch import materialize_stale

    StudyFiles(root).check_directory()
    materialize_stale(root, ["train_tibetan"], config)
    print_results(root)


def print_results(root: Path, partition: str = DEV) -> None:
    """Print the notices, the stored scores on `partition`, and the path of the report."""
    from romani_assets.storage.tables import Store
    from romani_assets.tibetan import tables
    from romani_assets.tibetan.report.notices import list_notices
    from romani_assets.tibetan.report.score_tables import build_pos_table, build_word_table

    store = Store(root)
    for notice in list_notices(StudyFiles(root), store):
        print_notice(notice)
    scores, pos_scores = store.load(tables.SCORES), store.load(tables.POS_SCORES)
    for table in (build_word_table(scores, partition), build_pos_table(pos_scores, partition)):
        if table.rows:
            print_table(table.header, table.rows, table.caption)
    typer.echo(f"Tibetan report: {root / store.load(tables.REPORT)['page'].item()}")


@app.command()
def final_test(study: StudyOption = CURRENT_DIRECTORY) -> None:
    """Open the sealed test with the rules that were scored on dev. Every opening is recorded."""
    from romani_assets.defs.graph import AssetGraph, find_stale_assets
    from romani_assets.defs.launch import materialize_stale

    with open_study(study, exclusive=True) as root:
        StudyFiles(root).check_directory()
        if "tibetan_dev_predictions" in find_stale_assets(AssetGraph(root), ["tibetan"]):
            raise StudyError(
                "The Tibetan dev scores are missing or older than the files in data/tibetan. "
                "Run `romani tibetan train` first."
            )
        materialize_stale(root, ["tibetan_final_test"], {"confirm": True}, force=["tibetan_test_predictions"])
        print_results(root, TEST)


@app.command()
def unseal(study: StudyOption = CURRENT_DIRECTORY) -> None:
    """Let sealed test lines that you moved to train or dev stay there. This is recorded as an opening."""
    from romani_assets.tibetan.gold.loading import unseal_moved_lines

    with open_study(study, exclusive=True) as root:
        count = len(unseal_moved_lines(StudyFiles(root)))
    recorded = f"Recorded {count:,} test lines as exposed. Run `romani tibetan train` to use them."
    typer.echo(recorded if count else "No sealed line is in train or dev, so nothing was recorded.")


def _add_text_command(name: str, summary: str, segmented_help: str) -> None:
    """Register `segment` or `tag`, which differ only in whether they print tags."""

    @app.command(name, help=summary)
    def process_text(
        files: Annotated[
            list[Path] | None,
            Argument(
                exists=True, allow_dash=True, help="Text files or directories; by default, standard input."
            ),
        ] = None,
        study: StudyOption = CURRENT_DIRECTORY,
        segmented: Annotated[bool, Option("--segmented", help=segmented_help)] = False,
        output: Annotated[
            Path | None,
            Option(
                "--output", "-o", file_okay=False, metavar="DIR", help="Write a file per input under DIR."
            ),
        ] = None,
        output_format: Annotated[
            Literal["text", "conllu", "jsonl"], Option("--format", help="jsonl has character offsets.")
        ] = "text",
        explain: Annotated[bool, Option("--explain", help="Name the rule behind each change.")] = False,
        jobs: Annotated[
            int | None,
            Option(min=1, metavar="N", help="Processes for a long input (default: one per core, up to 8)."),
        ] = None,
        rules: RulesOption = None,
    ) -> None:
        from romani_assets.tibetan import streaming
        from romani_assets.tibetan.explain import find_inactive_rules
        from romani_assets.tibetan.formatting import Formatter
        from romani_assets.tibetan.segmenter import Segmenter
        from romani_assets.tibetan.study import STALE_MODEL_MESSAGE, is_stale, load_model

        model = load_model(study_files := StudyFiles(study.expanduser()), rules)
        for notice in [*[STALE_MODEL_MESSAGE] * is_stale(model, study_files), *find_inactive_rules(model)]:
            print_notice(f"Notice: {notice}")
        formatter = Formatter(Segmenter(model), output_format, name == "tag", segmented, explain)
        inputs = streaming.find_inputs(files or [streaming.STDIN_PATH], output)
        jobs = jobs or min(os.process_cpu_count() or 1, MAX_DEFAULT_JOBS)
        if output is None:
            for text in streaming.stream_files(formatter, (path for path, _ in inputs), jobs):
                sys.stdout.buffer.write(text.encode())
                sys.stdout.buffer.flush()
            return
        suffix = ".txt" if output_format == "text" else f".{output_format}"
        outputs = streaming.map_outputs(inputs, output, suffix, study_files.directory)
        problems = streaming.write_files(formatter, outputs, jobs)
        print_notice(f"Wrote {len(outputs) - len(problems):,} of {len(outputs):,} files to {output}.")
        if problems:
            raise InputError(problems)


_add_text_command(
    "segment",
    "Print each input line with a space between words.",
    "Correct text that the study's base segmenter has segmented.",
)
_add_text_command(
    "tag", "Print each input line as word/TAG items.", "The input's spaces are the word boundaries."
)


@app.command()
def export(
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty directory, or an earlier export.")],
    study: StudyOption = CURRENT_DIRECTORY,
    max_rules: MaxRulesOption = None,
    rules: RulesOption = None,
) -> None:
    """Write a complete pack that unmodified botok loads, and report its accuracy and speed."""
    from romani_assets.tibetan.pack_writer import write_pack
    from romani_assets.tibetan.study import load_current_model

    with open_study(study) as root:
        model = load_current_model(files := StudyFiles(root), rules)
        summary = write_pack(files, model, max_rules, to.expanduser().resolve())
    if not model.pack.files:
        print_notice(NO_PACK_NOTE)
    typer.echo(summary)


@review.command("export")
def export_review(
    texts: Annotated[
        list[Path] | None,
        Argument(exists=True, dir_okay=False, help="Plain text to review; by default, the training gold."),
    ] = None,
    study: StudyOption = CURRENT_DIRECTORY,
    limit: Annotated[int, Option(min=1, metavar="N", help="The maximum number of lines.")] = 200,
) -> None:
    """Write a page that highlights what the rules changed, and a file to correct."""
    from romani_assets.tibetan.gold.loading import load_gold
    from romani_assets.tibetan.review.page import write_review
    from romani_assets.tibetan.review.queue import build_queue
    from romani_assets.tibetan.segmenter import Segmenter
    from romani_assets.tibetan.study import load_current_model

    with open_study(study) as root:
        files = StudyFiles(root)
        segmenter = Segmenter(load_current_model(files))
        if not (items := build_queue(segmenter, load_gold(files), texts or [], limit)):
            print_notice("Nothing to review: every line that the rules changed is held out or already gold.")
            return
        page, queue_file = write_review(root, items, not texts and files.is_model_written())
    typer.echo(f"{len(items):,} lines to review.\nPage: {page}\nEdit: {queue_file}")


@review.command("import")
def import_review(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="The corrected file.")],
    study: StudyOption = CURRENT_DIRECTORY,
    reviewer: Annotated[str, Option(metavar="NAME", help="Recorded with the lines.")] = "",
    append: Annotated[
        bool,
        Option("--append", help="Only append exceptions to the rules; the next `train` relearns them."),
    ] = False,
) -> None:
    """Add reviewed lines to the gold, and update the rules."""
    from romani_assets.tibetan.learning import is_appendable
    from romani_assets.tibetan.model import Model
    from romani_assets.tibetan.review.queue_file import import_queue

    with open_study(study, exclusive=True) as root:
        files = StudyFiles(root)
        files.check_directory()
        if append and not is_appendable(Model.load(files.model_path), files):
            raise StudyError("The gold or the pack has changed since the rules were learned. Omit --append.")
        result = import_queue(files, file, reviewer)
        for problem in result.refused:
            print_notice(f"Refused: {problem}")
        location = f" in {files.format_path(result.path)}" if result.path else ""
        typer.echo(
            f"Added {result.added_count:,} lines{location}; "
            f"{result.repeated_count:,} were there already; refused {len(result.refused):,}."
        )
        _run_training(root, {"append": append})
