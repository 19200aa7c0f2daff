"""Studies as released versions stored them. Every later version must open each one without loss.

Each archive is a small synthetic study after a run, a final test, `romani score` and a Tibetan review.
Its backbone has random weights, its warehouse holds a table of the user's own, and its run directories and
Dagster history are left out. Never regenerate one.
"""

import shutil
from pathlib import Path

import pytest

from romani_assets.api import predictor
from romani_assets.tibetan.study import load_segmenter
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli

pytestmark = pytest.mark.usefixtures("placeholder_figures")

SYSTEMS = "copy_source,suffix_rule_with_backoff,lora_shared,lora_specialized"
PRESERVED_QUERIES = [
    "SELECT partition, system, seed, row_id, prediction, round(cer, 9) FROM predictions "
    "WHERE system <> 'source_blind' ORDER BY ALL",
    "SELECT system, scope, seed, adapter_path, seconds FROM fits ORDER BY ALL",
    "SELECT * FROM training_curves ORDER BY ALL",
    "SELECT task, opening, opened_at FROM test_openings ORDER BY ALL",
    "SELECT item_id, partition FROM item_splits ORDER BY ALL",
    "SELECT partition, system, words, round(f1, 9) FROM tibetan_scores ORDER BY ALL",
    "SELECT * FROM my_notes",
]


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").glob("*.zip")), ids=lambda path: path.stem)
def root(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_results_survive_being_scored_and_published_again(root):
    before = [query_warehouse(root, query) for query in PRESERVED_QUERIES]
    assert all(before)
    assert {row[1] for row in before[0]} == {*SYSTEMS.split(","), "outside"}
    (root / "artifacts/tables/predictions.parquet").unlink()
    result = run_cli("run", "--study", root, "--systems", SYSTEMS)
    assert "Scoring" in result.err
    assert "Training" not in result.err
    assert [query_warehouse(root, query) for query in PRESERVED_QUERIES] == before


def test_the_ledger_and_outside_predictions_survive_without_generated_directories(root):
    queries = [
        PRESERVED_QUERIES[3],
        "SELECT row_id, prediction FROM predictions WHERE system = 'outside' ORDER BY 1",
    ]
    before = [query_warehouse(root, query) for query in queries]
    run_cli("audit", "--study", root)
    for name in ("artifacts", "reports"):
        shutil.rmtree(root / name, ignore_errors=True)
    run_cli("run", "--study", root, "--systems", "copy_source")
    assert [query_warehouse(root, query) for query in queries] == before


def test_the_test_items_are_sealed_before_the_split_is_read_again(root):
    replace_in_file(root / "data/split.csv", ",test", ",train")
    assert "moves 1 sealed test item" in run_cli("audit", "--study", root, fails=True).err


def test_adapters_predict_what_they_did(root):
    stored = query_warehouse(
        root,
        """SELECT source_form, slot, prediction FROM predictions
           WHERE system = 'lora_specialized' AND source_sample = 'syn1' AND partition = 'dev'""",
    )
    forms, slots, expected = zip(*stored, strict=True)
    assert predictor(root, "lora_specialized", "syn1", "syn2").predict(forms, slots) == list(expected)


def test_tibetan_rules_segment_as_they_did(root):
    stored = query_warehouse(
        root, "SELECT gold, prediction FROM tibetan_predictions WHERE system = 'segmenter'"
    )
    segmenter = load_segmenter(root)
    assert len(stored) == 160
    assert [" ".join(segmenter.words(gold.replace(" ", ""))) for gold, _ in stored] == [p for _, p in stored]
    assert segmenter.words("མངས་བས་") == ["མངས་བ", "ས་"]
