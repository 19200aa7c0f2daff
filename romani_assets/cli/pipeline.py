"""The commands that materialize assets: run, audit, pilot, final-test and ui."""

from typing import Annotated

import typer

from romani_assets.cli.common import CURRENT_DIRECTORY, StudyOption, print_notice
from romani_assets.cli.options import DeviceOption, SeedsOption, SystemsOption, parse_names, parse_seeds
from romani_assets.storage.layout import has_form_transfer, has_tibetan
from romani_assets.study_directory import open_study, resolve_study_directory

app = typer.Typer()


@app.command()
def run(
    study: StudyOption = CURRENT_DIRECTORY,
    systems: SystemsOption = "",
    seeds: SeedsOption = "",
    experiments: Annotated[
        bool, typer.Option("--experiments", help="With --systems, run the experiments too.")
    ] = False,
    device: DeviceOption = None,
) -> None:
    """Run everything up to the dev report. Work that is up to date is not redone."""
    from romani_assets.api import run_study
    from romani_assets.cli import printing, tibetan

    root = resolve_study_directory(study)
    result = run_study(root, parse_names(systems), parse_seeds(seeds), experiments or None, device)
    if has_tibetan(root) and not systems:
        tibetan.print_results(root)
    if has_form_transfer(root):
        printing.print_results(root, result)


@app.command()
def audit(study: StudyOption = CURRENT_DIRECTORY) -> None:
    """Prepare the data and run the leakage audit."""
    from romani_assets.api import audit_study
    from romani_assets.cli.printing import print_audit

    print_audit(audit_study(study))


@app.command()
def pilot(
    study: StudyOption = CURRENT_DIRECTORY,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Optimizer steps for each scope (default: 20).")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the fits, and train nothing.")] = False,
    device: DeviceOption = None,
) -> None:
    """Train each scope briefly, and project the cost of the whole schedule."""
    from romani_assets.api import audit_study, run_pilot
    from romani_assets.cli.printing import print_pilot, print_schedule

    if dry_run:
        print_schedule(audit_study(study))
    else:
        print_pilot(run_pilot(study, steps, device))


@app.command()
def final_test(
    study: StudyOption = CURRENT_DIRECTORY,
    systems: SystemsOption = "",
    seeds: SeedsOption = "",
    device: DeviceOption = None,
) -> None:
    """Open the sealed test with the models frozen on dev. Every opening is recorded."""
    from romani_assets.api import run_final_test
    from romani_assets.cli.printing import print_results

    print_results(study, run_final_test(study, parse_names(systems), parse_seeds(seeds), device))


@app.command()
def ui(
    study: StudyOption = CURRENT_DIRECTORY,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Serve the Dagster UI on 127.0.0.1, with the CLI's runs in it."""
    from romani_assets.defs.graph import AssetGraph, find_stale_assets
    from romani_assets.defs.server import HOST, serve_ui

    with open_study(study) as root:
        # An invalid protocol is easier to read about here than in the browser.
        find_stale_assets(AssetGraph(root))
    print_notice(f"The UI will be at http://{HOST}:{port} in a few seconds. Ctrl-C stops it.")
    serve_ui(root, port)
