"""The time of "Materialize all" beside that of `romani run`, each on a new copy of the demo.

    python benchmarks/ui.py [--items N] [--max-epochs N]

The backfill is launched through the GraphQL request that the button sends.
Cache `tiny` first, with `make run`. The options shrink the demo for a quick check. The last line is JSON.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import dagster as dg

from romani_assets.defs.graph import AssetGraph, find_stale_assets
from romani_assets.defs.instance import open_instance
from romani_assets.form_transfer.demo.generate import DEMO_ITEMS, write_demo

ROMANI = [sys.executable, "-m", "romani_assets"]
MUTATION = (
    "mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) { __typename } }"
)


def post_graphql(port: int, query: str, **variables: object) -> bytes:
    """Return the response of the local UI to `query`, or nothing while it is starting."""
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"}
    )
    with suppress(OSError), urllib.request.urlopen(request, timeout=60) as response:
        return bytes(response.read())
    return b""


def print_timeline(instance: dg.DagsterInstance, launched_at: float) -> None:
    """Print when each run was requested, started and ended, and its steps of a second or more."""
    print("requested   started     ended  steps")
    for record in instance.get_run_records(ascending=True):
        times = record.create_timestamp.timestamp(), record.start_time, record.end_time
        steps = [step for step in instance.get_run_step_stats(record.dagster_run.run_id) if step.start_time]
        seconds = {step.step_key: step.end_time - step.start_time for step in steps}
        slow_steps = ", ".join(f"{key} {value:.0f}" for key, value in seconds.items() if value >= 1)
        print(*(f"{value - launched_at:9.1f}" for value in times), "", slow_steps)


def time_backfill(root: Path) -> float:
    """Return the seconds from launching a backfill of every asset until it has succeeded."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with (
        subprocess.Popen([*ROMANI, "ui", "--port", str(port)], cwd=root, stderr=subprocess.DEVNULL) as server,
        open_instance(root) as instance,
    ):
        try:
            while b"audited_rows" not in post_graphql(port, "{ assetNodes { id } }"):
                if server.poll() is not None:
                    sys.exit("romani ui did not start.")
                time.sleep(1)
            selection = [{"path": [key]} for key in AssetGraph(root).assets]
            launched_at = time.time()
            post_graphql(port, MUTATION, p={"assetSelection": selection, "allPartitions": True})
            while not (backfill := instance.get_backfills()[0]).backfill_end_timestamp:
                time.sleep(2)
            if backfill.status.value != "COMPLETED_SUCCESS" or find_stale_assets(AssetGraph(root)):
                sys.exit(f"The backfill left stale assets, and ended as {backfill.status.value}.")
            print_timeline(instance, launched_at)
            return backfill.backfill_end_timestamp - launched_at
        finally:
            server.terminate()


def write_study(root: Path, item_count: int, max_epochs: int | None) -> Path:
    """Write the demo with `item_count` items, and return `root`."""
    subprocess.run([*ROMANI, "init", root], check=True, capture_output=True)
    write_demo(root / "data", item_count)
    if max_epochs:
        with (root / "data/protocol.toml").open("a") as file:
            file.write(f"max_epochs = {max_epochs}\n")
    return root


def main() -> None:
    """Print the backfill's runs, then both times and their ratio as JSON."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--items", type=int, default=DEMO_ITEMS)
    parser.add_argument("--max-epochs", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        cli_root, ui_root = (
            write_study(Path(directory, name), options.items, options.max_epochs) for name in ("cli", "ui")
        )
        started_at = time.perf_counter()
        subprocess.run([*ROMANI, "run"], cwd=cli_root, check=True, capture_output=True)
        cli_seconds = time.perf_counter() - started_at
        ui_seconds = time_backfill(ui_root)
    print(
        json.dumps(
            {"romani_run": cli_seconds, "materialize_all": ui_seconds, "ratio": ui_seconds / cli_seconds}
        )
    )


if __name__ == "__main__":
    main()
