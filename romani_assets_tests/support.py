"""Small studies, and helpers that run commands on them and query them."""

import csv
import io
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

REPOSITORY = Path(__file__).parents[1]
SHARED = REPOSITORY.parent / "shared"
COMMAND = [sys.executable, "-m", "romani_assets"]
BASELINES = "copy_source,source_form_lookup,suffix_rule_with_backoff,character_rewrite_pair"

EXPORT_HEADER = ["sample_id", "item_id", "gold_variety", "gold_variety_broad", "romani_phrase", "meaning"]


class CliResult(NamedTuple):
    code: int
    out: str
    err: str


def run_cli(*arguments, fails=False):
    """Run the real entry point in this process, which avoids importing Dagster again."""
    from romani_assets.cli.main import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    with mock.patch("sys.argv", ["romani", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as system_exit:
            code = system_exit.code
    assert bool(code) == fails, err.getvalue()
    assert "Traceback" not in err.getvalue()
    return CliResult(code, out.getvalue(), err.getvalue())


def query_warehouse(root, query):
    from romani_assets.storage.warehouse import run_query

    return run_query(root, query)[1]


def write_rows(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [header.split(",") if isinstance(header, str) else header, *rows]
        )


def write_study(root, cells, pairs=None, split=None, settings=""):
    """Write a study.

    `cells` maps each sample to its {item: cell}. By default the first two samples are the pair P.
    """
    pairs = pairs or {"P": list(cells)[:2]}
    for sample, items in cells.items():
        rows = [
            [sample, item, sample, f"{sample} group", cell, f"gloss {item}"] for item, cell in items.items()
        ]
        write_rows(root / "data" / "raw" / f"{sample}_items.csv", EXPORT_HEADER, rows)
    lines = [f'"{name}" = ["{a}", "{b}"]' for name, (a, b) in pairs.items()]
    text = "\n".join(['name = "test"', settings, "[pairs]", *lines, ""])
    (root / "data" / "protocol.toml").write_text(text, encoding="utf-8")
    if split:
        write_rows(root / "data" / "split.csv", "item_id,partition", split.items())
    return root


def write_small_demo(root, items=40, pairs=2, lora="max_epochs = 1\nseeds = [1, 2]"):
    """Write the synthetic demo at a size that trains in seconds."""
    from romani_assets.form_transfer.demo.generate import write_demo

    write_demo(root / "data", items, pairs)
    with (root / "data" / "protocol.toml").open("a", encoding="utf-8") as file:
        file.write(lora + "\n")
    return root


def write_small_tibetan(root):
    """Add the first lines of the demo's Tibetan gold, with a pack that loads in milliseconds."""
    from romani_assets_tests.tibetan.support import DEMO, PACK

    PACK.write(root / "data/tibetan/pack")
    for name in ("train.txt", "dev.txt", "test.txt"):
        lines = (DEMO / name).read_text(encoding="utf-8").splitlines(keepends=True)
        (root / "data/tibetan" / name).write_text("".join(lines[:12]), encoding="utf-8")
    return root


def replace_in_file(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


@contextmanager
def hold_warehouse(root, read_only, statement="SELECT 1", must_open=True):
    """Keep the warehouse open in another process, as a notebook does, and kill that process afterwards."""
    program = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == 'True'); "
        "c.execute(sys.argv[3]); print('open', flush=True); input()"
    )
    command = [sys.executable, "-c", program, str(root / "warehouse.duckdb"), str(read_only), statement]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            opened = bool(process.stdout.readline())
            assert opened or not must_open
            yield opened
        finally:
            process.kill()
