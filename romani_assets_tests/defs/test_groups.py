"""Each asset group of both tasks, materialized as a whole through the job that the UI launches."""

from romani_assets.definitions import build_definitions
from romani_assets.defs.graph import AssetGraph, find_stale_assets
from romani_assets_tests.support import query_warehouse, write_small_tibetan, write_study

WORDS = {"1": "kher", "2": "jag", "3": "pani", "4": "manro", "5": "rat"}
SPLIT = {"1": "train", "2": "train", "3": "train", "4": "dev", "5": "test"}
SETTINGS = """systems = ["pronoun_swap", "lora_shared", "lora_specialized"]
[lora]
backbone = "tiny"
max_epochs = 1
seeds = [1]
[lora.sweep]
rank = [2, 4]
[experiments]
folds = 2
ablations = ["no_corrections"]
"""
GROUPS = [
    *("corpus", "audit", "systems", "lora", "sweep", "experiments", "gap_filling", "filled_gaps"),
    *("sealed_test", "gap_results", "tibetan", "tibetan_test", "records", "results"),
]


def test_materializing_each_group_once_brings_a_new_study_up_to_date(tmp_path):
    cells = {sample: {item: word + sample.lower() for item, word in WORDS.items()} for sample in "ABC"}
    del cells["C"]["1"]
    root = write_small_tibetan(write_study(tmp_path, cells, split=SPLIT, settings=SETTINGS))
    definitions = build_definitions(root)
    assets, job = definitions.resolve_asset_graph(), definitions.resolve_implicit_global_asset_job_def()
    assert set(GROUPS) == {asset.group_name for asset in AssetGraph(root).dependencies}
    for group in GROUPS:
        keys = assets.asset_keys_for_group(group)
        # The UI refuses a group that has a source, or whose assets have different partitions.
        assert keys <= assets.materializable_asset_keys, group
        (partitions,) = {assets.get(key).partitions_def for key in keys} - {None} or [None]
        partition_keys = partitions.get_partition_keys() if partitions else []
        tags = {
            f"dagster/asset_partition_range_{end}": str(key)
            for end, key in zip(("start", "end"), partition_keys[:1] + partition_keys[-1:], strict=False)
        }
        result = job.get_subset(asset_selection=keys).execute_in_process(tags=tags)
        assert {event.asset_key for event in result.get_asset_materialization_events()} == keys
    assert find_stale_assets(AssetGraph(root)) == {}
    assert query_warehouse(root, "SELECT count(DISTINCT system) FROM leaderboard") == [(5,)]
    assert query_warehouse(root, "SELECT DISTINCT partition FROM tibetan_scores") == [("dev",)]
    assert query_warehouse(root, "SELECT sample_id, item_id FROM filled_gaps") == [("C", "1")]
    assert query_warehouse(root, "FROM test_openings") == []
