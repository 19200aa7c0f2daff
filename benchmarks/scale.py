"""Time and peak memory of each command and step, on synthetic studies of 1, 10 and 100 times the demo.

    python benchmarks/scale.py [--sizes 1,10,100] [--series items,pairs] [--wide]

`--wide` instead times `romani run --systems copy_source` on 435 pairs of 40 items. The last line is JSON.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from romani_assets.defs.instance import open_instance
from romani_assets.form_transfer.demo.dialects import Dialect, generate_noun, generate_stem
from romani_assets.form_transfer.demo.generate import DEMO_ITEMS, DEMO_PAIRS, write_demo
from romani_assets.storage.layout import WAREHOUSE
from romani_assets.storage.warehouse import publish_warehouse
from romani_assets.tabular.spreadsheets import write_csv

BASELINES = "copy_source,source_form_lookup,suffix_rule_with_backoff,character_rewrite_pair"
DEMO_SIZES = {"items": DEMO_ITEMS, "pairs": DEMO_PAIRS}
ROMANI = [sys.executable, "-m", "romani_assets"]
MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10
# A process inherits the peak memory of its parent, so each command is the child of a small process.
PRINT_USAGE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""

type Measurements = dict[str, dict[str, float]]


def measure_command(arguments: list[str], root: Path) -> dict[str, float]:
    """Run `romani` with `arguments` in a new process, and return its wall time, CPU time and peak memory."""
    started_at = time.perf_counter()
    command = [sys.executable, "-S", "-c", PRINT_USAGE, *ROMANI, *arguments]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"romani {' '.join(arguments)} failed:\n{result.stderr}")
    cpu_seconds, peak_memory = map(float, result.stdout.split())
    return {
        "seconds": time.perf_counter() - started_at,
        "cpu_seconds": cpu_seconds,
        "peak_mb": peak_memory / MEGABYTE,
    }


def read_step_seconds(root: Path) -> Measurements:
    """Return the wall time of each step, from the study's Dagster event log."""
    with open_instance(root) as instance:
        steps = [
            step for run in reversed(instance.get_runs()) for step in instance.get_run_step_stats(run.run_id)
        ]
    # A skipped step has no start time.
    started = [step for step in steps if step.start_time]
    return {f"step {step.step_key}": {"seconds": step.end_time - step.start_time} for step in started}


def measure_publishing(root: Path) -> dict[str, float]:
    """Return the time of building the warehouse from the stored tables."""
    (root / WAREHOUSE).unlink()
    started_at, cpu_started_at = time.perf_counter(), time.process_time()
    publish_warehouse(root)
    return {"seconds": time.perf_counter() - started_at, "cpu_seconds": time.process_time() - cpu_started_at}


def measure_study(root: Path) -> Measurements:
    """Measure the commands of a first day's work, in order, on a study that has only its inputs."""
    predict = ["predict", "--source=syn1", "--target=syn2", "me kerav", "--system=edit_transducer"]
    commands = {
        "--help": ["--help"],
        "audit": ["audit"],
        "run, after the audit": ["run", "--systems", BASELINES],
        "run, up to date": ["run", "--systems", BASELINES],
        "sql, first": ["sql", "FROM leaderboard"],
        "sql, again": ["sql", "FROM leaderboard"],
        "predict, first": predict,
        "predict, again": predict,
    }
    measurements = {name: measure_command(arguments, root) for name, arguments in commands.items()}
    return measurements | read_step_seconds(root) | {"publish": measure_publishing(root)}


def measure_wide_study(root: Path) -> Measurements:
    """Measure copying on every pair of 30 samples, from the inputs to the report."""
    random = Random(1)
    dialects = {f"syn{number}": Dialect.from_random(random) for number in range(1, 31)}
    words = [generate_noun(random, generate_stem(random, 2)) for _ in range(40)]
    rows = [
        [f"item{index}", *(dialect.apply_laws(word) for dialect in dialects.values())]
        for index, word in enumerate(words)
    ]
    write_csv(root / "data/raw/wordlist.csv", ["meaning", *dialects], rows)
    (root / "data/protocol.toml").write_text(
        f'name = "wide"\nsynthetic = true\nevery_pair_of = {list(dialects)}\n'
    )
    return {"run": measure_command(["run", "--systems", "copy_source"], root)} | read_step_seconds(root)


def print_series(series: str, by_size: dict[int, Measurements]) -> None:
    """Print a row per command and step, which ends with the growth in seconds between the last two sizes."""
    print(f"\nSynthetic data, {series}: seconds / CPU seconds / peak MB at sizes {list(by_size)}")
    for name in next(iter(by_size.values())):
        values = [measurements[name] for measurements in by_size.values()]
        cells = (" / ".join(f"{number:.2f}" for number in value.values()) for value in values)
        growth = f"{values[-1]['seconds'] / values[-2]['seconds']:.1f} times" if len(values) > 1 else ""
        print(f"{name:32}", *(f"{cell:26}" for cell in cells), growth, flush=True)


def main() -> None:
    """Print one table per series, then all measurements as JSON."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", default="1,10,100")
    parser.add_argument("--series", default="items,pairs")
    parser.add_argument("--wide", action="store_true")
    options = parser.parse_args()
    results: dict[str, dict[int, Measurements]] = {}
    for series in ["wide"] if options.wide else options.series.split(","):
        results[series] = {}
        for size in [1] if options.wide else map(int, options.sizes.split(",")):
            with tempfile.TemporaryDirectory() as directory:
                root = Path(directory)
                if not options.wide:
                    write_demo(root / "data", **{series: DEMO_SIZES[series] * size})
                results[series][size] = measure_wide_study(root) if options.wide else measure_study(root)
        print_series(series, results[series])
    print(json.dumps(results))


if __name__ == "__main__":
    main()
