"""The asset graph: data versions, partitions, the final test, and merging with other definitions."""

import shutil
from dataclasses import replace

import dagster as dg
import pandas as pd
import pytest

from romani_assets.api import load_table, run_study
from romani_assets.definitions import build_definitions
from romani_assets.defs.form_transfer import corpus
from romani_assets.defs.graph import AssetGraph, find_stale_assets
from romani_assets.defs.instance import open_instance
from romani_assets.errors import StudyError
from romani_assets_tests.support import query_warehouse, replace_in_file, write_study

pytestmark = pytest.mark.usefixtures("placeholder_figures")

CELLS = {"1": "kher", "2": "jag", "3": "pani", "4": "manro", "5": "rat"}
SPLIT = {"1": "train", "2": "train", "3": "train", "4": "dev", "5": "test"}
SETTINGS = 'systems = ["pronoun_swap"]\n[experiments]\nfolds = 2'


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    root = write_study(
        tmp_path_factory.mktemp("graph") / "a [1]", {"A": CELLS, "B": CELLS}, split=SPLIT, settings=SETTINGS
    )
    run_study(root)
    return root


@pytest.fixture
def root(finished_study, tmp_path):
    return shutil.copytree(finished_study, tmp_path / "b [2]")


def read_latest_events(instance):
    events = instance.get_latest_materialization_events(instance.get_asset_keys())
    return {key.path[-1]: event.asset_materialization for key, event in events.items() if event}


def test_every_warehouse_table_is_a_versioned_asset(finished_study):
    graph = AssetGraph(finished_study)
    tables = query_warehouse(finished_study, "SELECT table_name FROM duckdb_tables()")
    assets = {table.name for key in graph.assets if (table := graph.get_table(key))}
    assert {name for (name,) in tables} - {"romani_published"} <= assets
    specs = build_definitions(finished_study).resolve_all_asset_specs()
    assert {spec.key.path[0] for spec in specs if not spec.code_version} == set(graph.sources)


def test_a_path_with_brackets_keeps_dagsters_settings(finished_study):
    with open_instance(finished_study) as instance:
        assert not instance.telemetry_enabled
        assert instance.get_concurrency_config().pool_config.default_pool_limit == 1


def test_a_new_code_version_makes_the_asset_and_its_dependents_stale(finished_study, monkeypatch):
    assert find_stale_assets(AssetGraph(finished_study)).keys() == {"filled_gaps"}  # computed on demand
    monkeypatch.setattr(corpus, "aligned_pairs", replace(corpus.aligned_pairs, code_version="other"))
    stale = find_stale_assets(AssetGraph(finished_study))
    assert stale.keys() >= {"aligned_pairs", "audited_rows", "leaderboard", "report"}
    assert stale.keys().isdisjoint({"raw_exports", "canonical_forms"})


def test_rematerializing_changes_no_version_and_no_file(root):
    mtimes = {path: path.stat().st_mtime_ns for path in root.glob("artifacts/**/*.parquet")}
    definitions = build_definitions(root)
    with open_instance(root) as instance:
        before = read_latest_events(instance)
        for job, partition in (
            ("prepare_and_audit", None),
            ("fit_baselines", "P"),
            ("score_and_report", None),
        ):
            definitions.resolve_job_def(job).execute_in_process(instance=instance, partition_key=partition)
        after = read_latest_events(instance)
    assert {key: event.tags["dagster/data_version"] for key, event in after.items()} == {
        key: event.tags["dagster/data_version"] for key, event in before.items()
    }
    assert {path: path.stat().st_mtime_ns for path in root.glob("artifacts/**/*.parquet")} == mtimes
    assert after["report"].metadata["report"].value.endswith(".html")
    assert (
        f"The first 24 of {len(load_table(root, 'summary'))} rows."
        in after["summary"].metadata["preview"].value
    )


def test_a_partition_is_materialized_and_scores_are_up_to_date_only_with_all_systems(tmp_path):
    root = write_study(tmp_path, {"A": CELLS, "B": CELLS}, split=SPLIT, settings=SETTINGS)
    for systems, expected in ((["copy_source"], set()), (["pronoun_swap"], {"P"})):
        run_study(root, systems)
        with open_instance(root) as instance:
            assert instance.get_materialized_partitions(dg.AssetKey("baseline_predictions")) == expected
            key = dg.AssetCheckKey(dg.AssetKey("scores"), "is_up_to_date")
            check = instance.get_latest_asset_check_evaluation_record(key).evaluation
        assert ("depends on baseline_predictions" in check.description) == (not expected)
        assert expected or not check.passed


def test_the_final_test_needs_confirmation_and_updates_the_catalog(root):
    job = build_definitions(root).resolve_job_def("final_test")
    with open_instance(root) as instance:
        with pytest.raises(dg.Failure, match="confirm: true"):
            job.execute_in_process(instance=instance)
        assert query_warehouse(root, "FROM test_openings") == []
        job.execute_in_process({"ops": {"test_predictions": {"config": {"confirm": True}}}}, instance)
        events = read_latest_events(instance)
    assert "| test | copy\\_source" in events["leaderboard"].metadata["preview"].value
    for key, table in (
        ("scores", "predictions"),
        ("leaderboard", "leaderboard"),
        ("test_openings", "test_openings"),
    ):
        assert [(events[key].metadata["dagster/row_count"].value,)] == query_warehouse(
            root, f"SELECT count(*) FROM {table}"
        )


def test_a_users_asset_loads_tables_and_is_refused_stale_ones(root):
    @dg.asset
    def row_counts(audited_rows: pd.DataFrame, baseline_predictions: pd.DataFrame) -> tuple:
        return len(audited_rows), len(baseline_predictions)

    own = dg.Definitions([row_counts], resources={"io_manager": dg.mem_io_manager, "study": "mine"})
    definitions = dg.Definitions.merge(
        build_definitions(root), own, dg.Definitions(jobs=[dg.define_asset_job("mine", ["row_counts"])])
    )
    assert definitions.resolve_job_def("mine").execute_in_process().output_for_node("row_counts") == (10, 6)
    replace_in_file(root / "data/raw/A_items.csv", "kher", "ker")
    with pytest.raises(StudyError, match="audit has not passed"):
        definitions.resolve_job_def("mine").execute_in_process()


def test_two_studies_share_a_code_location(finished_study, tmp_path):
    other = write_study(tmp_path, {"A": CELLS, "B": CELLS}, split=SPLIT)
    definitions = dg.Definitions.merge(
        build_definitions(finished_study), build_definitions(other, key_prefix="other")
    )
    dg.Definitions.validate_loadable(definitions)
    result = definitions.resolve_job_def("other_prepare_and_audit").execute_in_process()
    assert dg.AssetKey(["other", "audited_rows"]) in {
        event.asset_key for event in result.get_asset_materialization_events()
    }
    assert query_warehouse(other, "SELECT count(*) FROM audited_rows") == [(10,)]


def test_the_tables_of_an_asset_that_is_turned_off_leave_the_warehouse(root):
    assert ("fill_leaderboard",) in query_warehouse(root, "SHOW TABLES")
    replace_in_file(root / "data/protocol.toml", "systems = ", "gap_filling = false\nsystems = ")
    run_study(root)
    tables = {name for (name,) in query_warehouse(root, "SHOW TABLES")}
    assert tables & {"fill_leaderboard", "sample_distances", "leaderboard"} == {"leaderboard"}
