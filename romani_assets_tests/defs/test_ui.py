"""`romani ui` with its real daemon, driven through GraphQL and in a browser.

Each test starts from the same results.
"""

import json
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import dagster as dg
import pytest
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright

from romani_assets.defs.graph import AssetGraph
from romani_assets.defs.instance import open_instance
from romani_assets_tests.support import (
    COMMAND,
    query_warehouse,
    replace_in_file,
    run_cli,
    write_small_tibetan,
    write_study,
)

pytestmark = pytest.mark.usefixtures("placeholder_figures")

CELLS = {"1": "kher", "2": "jag", "3": "pani", "4": "pani", "5": "rat"}
SPLIT = {"1": "train", "2": "train", "3": "dev", "4": "dev", "5": "test"}
SETTINGS = """systems = ["copy_source", "lora_shared", "lora_specialized"]
[lora]
backbone = "tiny"
max_epochs = 1
seeds = [1, 2]
[experiments]
folds = 2
"""


def wait_until(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)
    return value


class UiClient:
    def __init__(self, root, port, instance):
        self.root, self.url, self.instance = root, f"http://127.0.0.1:{port}", instance

    def query_graphql(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with suppress(OSError), urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)["data"]

    def launch_backfill(self, assets):
        mutation = """mutation($p: LaunchBackfillParams!) {
            launchPartitionBackfill(backfillParams: $p) { __typename } }"""
        result = self.query_graphql(
            mutation, p={"assetSelection": [{"path": [a]} for a in assets], "allPartitions": True}
        )
        assert result["launchPartitionBackfill"]["__typename"] == "LaunchBackfillSuccess"

    @contextmanager
    def collect_new_runs(self):
        """Wait for the runs that the block launches, and add them to the yielded list."""
        existing, runs = set(self.instance.get_run_ids()), []
        yield runs
        wait_until(lambda: set(self.instance.get_run_ids()) - existing)
        wait_until(
            lambda: all(backfill.status.value != "REQUESTED" for backfill in self.instance.get_backfills())
        )
        wait_until(lambda: all(run.is_finished for run in self.instance.get_runs()))
        runs += [run for run in self.instance.get_runs() if run.run_id not in existing]


def write_inputs(root):
    return write_small_tibetan(write_study(root, {"A": CELLS, "B": CELLS}, split=SPLIT, settings=SETTINGS))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = write_inputs(tmp_path_factory.mktemp("ui") / "study [1]")
    run_cli("run", "--study", root)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [*COMMAND, "ui", "--study", root, "--port", str(port)]
    with subprocess.Popen(command) as process, open_instance(root) as instance:
        try:
            client = UiClient(root, port, instance)
            wait_until(lambda: (client.query_graphql("{ assetNodes { id } }") or {}).get("assetNodes"))
            yield client
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def ui(server):
    """The server, with the study's original inputs and current results."""
    run_cli("run", "--study", write_inputs(server.root))
    return server


@pytest.fixture(scope="module")
def page(server):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page(base_url=server.url, viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(30_000)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        yield page
        browser.close()


def launch_in_browser(page, url, *actions):
    """Open `url` and call each of `actions` with the page.

    The UI ignores clicks while it loads, so retry with longer delays.
    """
    for delay in (500, 3000, 8000):
        with suppress(BrowserTimeout):
            page.goto(url)
            for action in actions:
                page.wait_for_timeout(delay)
                action(page)
            return
    pytest.fail(f"nothing was launched from {url}")


def click(role, name):
    return lambda page: page.get_by_role(role, name=name).first.click()


def open_materialize_menu(page):
    page.get_by_role("button", name="Materialize all").locator("xpath=following::button[1]").click()


def read_outdated_assets(ui):
    """Return the assets whose is_up_to_date check last failed."""
    keys = [dg.AssetCheckKey(key, "is_up_to_date") for key in ui.instance.get_asset_keys()]
    records = ui.instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return {key.asset_key.path[0] for key, record in records.items() if record.status.value == "FAILED"}


def read_unsynced_assets(ui):
    nodes = ui.query_graphql("{ assetNodes { assetKey { path } staleStatus } }")["assetNodes"]
    return {node["assetKey"]["path"][0] for node in nodes if node["staleStatus"] == "STALE"}


def test_the_clis_runs_are_listed_and_telemetry_is_off(ui):
    listed = ui.query_graphql(
        "{ runsOrError { ... on Runs { results { jobName status } } } instance { info } }"
    )
    assert {"jobName": "prepare_and_audit", "status": "SUCCESS"} in listed["runsOrError"]["results"]
    assert "telemetry:\n  enabled: false" in listed["instance"]["info"]


def test_a_backfill_stops_at_a_conflict_despite_an_earlier_pass(ui, page):
    replace_in_file(ui.root / "data/split.csv", "4,dev", "4,test")
    with ui.collect_new_runs() as runs:
        ui.launch_backfill(["item_splits", "audited_rows", "baseline_predictions", "lora_adapters", "scores"])
    assert [run.status.value for run in runs] == ["FAILURE"]
    assert {key.path[0] for key in runs[0].asset_selection} == {"item_splits", "audited_rows"}
    ((reason,),) = query_warehouse(ui.root, "SELECT min(reason) FROM audit_conflicts")
    assert reason == "dev item 3 and test item 4 have an identical example: A 'pani' → B 'pani'"

    page.goto("/assets/audited_rows?view=checks&checkDetail=dev_test_no_identical_example")
    page.get_by_text("dev item 3 and test item 4 have an identical example").first.wait_for()
    page.get_by_text("[Show Markdown]").first.click()
    expect(page.get_by_role("dialog").get_by_role("cell", name="pani", exact=True)).to_have_count(
        8, timeout=60_000
    )


@pytest.mark.parametrize(
    ("form", "actions"),
    [
        ("paji", [click("button", "Materialize all")]),
        (
            "pai",
            [
                open_materialize_menu,
                click("menuitem", "Materialize unsynced"),
                click("button", re.compile(r"Materialize \d+ assets")),
            ],
        ),
    ],
    ids=["all", "unsynced"],
)
def test_an_edit_shows_as_out_of_date_and_one_action_brings_it_into_the_results(ui, page, form, actions):
    replace_in_file(ui.root / "data/raw/A_items.csv", "3,A,A group,pani", f"3,A,A group,{form}")
    affected = {"raw_exports", "lora_adapters", "baseline_predictions", "scores", "report"}
    wait_until(lambda: read_outdated_assets(ui) >= affected)
    assert read_unsynced_assets(ui) >= affected
    assert (read_outdated_assets(ui) | read_unsynced_assets(ui)).isdisjoint({"backbone", "tibetan_rules"})
    page.goto("/assets/report")
    page.get_by_text("Unsynced").first.wait_for()
    page.goto("/assets/lora_adapters?view=checks&checkDetail=is_up_to_date")
    page.get_by_text("Materialize all recomputes only what is out of date").first.wait_for()

    with ui.collect_new_runs() as runs:
        launch_in_browser(page, "/asset-groups", *actions, click("button", "Launch backfill"))
    assert {run.status.value for run in runs} == {"SUCCESS"}
    query = f"""SELECT partition, count(DISTINCT system) FROM predictions
                WHERE source_form = '{form}' OR partition = 'test' GROUP BY 1"""
    assert query_warehouse(ui.root, query) == [("dev", 4)]
    messages = [entry.user_message for run in runs for entry in ui.instance.all_logs(run.run_id)]
    assert [text for text in messages if text.startswith("Training")] == ["Training 4 fit(s) on tiny"]
    wait_until(lambda: not read_outdated_assets(ui))
    assert read_unsynced_assets(ui) == set()
    assert "up to date" in run_cli("run", "--study", ui.root).out


def test_an_invalid_protocol_makes_every_asset_unsynced(ui):
    replace_in_file(ui.root / "data/protocol.toml", "folds", "flods")
    query = '{ assetNodes(assetKeys: [{path: ["report"]}]) { staleStatus staleCauses { reason } } }'
    (node,) = ui.query_graphql(query)["assetNodes"]
    assert node["staleStatus"] == "STALE"
    assert "unknown key 'experiments.flods'" in node["staleCauses"][0]["reason"]


def select_all_partitions(page):
    page.get_by_role("dialog").get_by_role("button", name="All").first.click()


def wait_for_launch(page):
    """Confirm the launch if the UI warns that the sealed test's predictions were never materialized."""
    notice, confirmation = page.get_by_text("Launched run"), page.get_by_role("button", name="Confirm")
    notice.or_(confirmation).first.wait_for()
    if confirmation.is_visible():
        confirmation.click()
    notice.first.wait_for()


@pytest.mark.parametrize("group", ["corpus", "systems", "tibetan"])
def test_a_group_can_be_materialized_from_its_menu(ui, page, group):
    def open_group_menu(page):
        page.locator("foreignObject.group").get_by_text(group, exact=True).first.click(button="right")

    dialog = [select_all_partitions, click("button", "Launch 1 run")] if group == "systems" else []
    with ui.collect_new_runs() as runs:
        launch_in_browser(
            page,
            "/asset-groups",
            open_group_menu,
            click("menuitem", "Materialize assets"),
            *dialog,
            wait_for_launch,
        )
    assert [(run.status.value, {key.path[0] for key in run.asset_selection}) for run in runs] == [
        ("SUCCESS", set(AssetGraph(ui.root).list_keys([group])))
    ]


def test_one_seed_can_be_backfilled_from_the_browser(ui, page):
    def choose_the_last_seed(page):
        dialog = page.get_by_role("dialog")
        select_all_partitions(page)
        dialog.get_by_text("Select a partition or create one").last.click()
        page.get_by_role("menuitem").filter(has_not_text="Select all").filter(has_text="2").click()
        dialog.get_by_text("Launch runs to materialize").click()
        dialog.get_by_text("2 partitions").first.wait_for()
        dialog.get_by_role("button", name="Launch backfill").click()

    with ui.collect_new_runs() as runs:
        launch_in_browser(page, "/assets/lora_adapters", click("button", "Materialize"), choose_the_last_seed)
    (run,) = runs
    ends = [run.tags[f"dagster/asset_partition_range_{end}"] for end in ("start", "end")]
    assert (run.status.value, ends) == ("SUCCESS", ["shared|2", "P|2"])
