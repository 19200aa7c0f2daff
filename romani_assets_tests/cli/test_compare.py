"""`romani compare` and run_history."""

import json
import shutil

import pandas as pd
import pytest

from romani_assets import api
from romani_assets.errors import StudyError
from romani_assets.form_transfer.history.runs import list_runs
from romani_assets_tests.form_transfer.report.factories import skip_figure_rendering
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli, write_rows, write_study

# Copying misses one of four letters from A to B, and adds one to three letters from B to A.
WORDS = [f"{first}a{last}" for first in "bdfgk" for last in "lmnr"]
COPY_CER = (1 / 4 + 1 / 3) / 2
ITEMS = ["NA", "007", *map(str, range(100, 118))]
CELLS = {
    "A": dict(zip(ITEMS, WORDS, strict=True)) | {"NA": "-al"},
    "B": {item: f"{word}s" for item, word in zip(ITEMS, WORDS, strict=True)} | {"NA": "-als"},
}
SPLIT = dict(zip(ITEMS, ["dev"] * 8 + ["train"] * 10 + ["test"] * 2, strict=True))
HISTORY_QUERY = """SELECT run_number, n_corrections, changed_inputs, changed_settings, cer_change
    FROM run_history WHERE system = 'copy_source' AND partition = 'dev' ORDER BY run_number"""


@pytest.fixture(scope="module")
@skip_figure_rendering()
def study(tmp_path_factory):
    """A study with a run before and after a correction that makes one dev item equal in both samples."""
    settings = 'systems = ["suffix_rule_with_backoff"]\n[experiments]\nfolds = 3'
    root = write_study(tmp_path_factory.mktemp("compare"), CELLS, split=SPLIT, settings=settings)
    api.run_study(root, experiments=False)
    header = "correction_id,sample_id,item_id,old,new,verified"
    write_rows(root / "data/corrections.csv", header, [["c1", "B", "007", "ms", "m", "yes"]])
    replace_in_file(root / "data/protocol.toml", "folds = 3", "folds = 2")
    api.run_study(root)
    return root


@pytest.fixture
def root(study, tmp_path):
    return shutil.copytree(study, tmp_path / "study")


def test_history_shows_what_changed_and_its_effect(study):
    assert query_warehouse(study, HISTORY_QUERY) == [
        (1, 0, [], [], None),
        (
            2,
            1,
            ["data/corrections.csv", "data/protocol.toml"],
            ["experiments.folds"],
            pytest.approx(-COPY_CER / 8),
        ),
    ]
    assert query_warehouse(study, "SELECT count(DISTINCT data_version) FROM run_history") == [(2,)]
    assert api.run_study(study).materialized == []


def test_history_follows_the_run_directories_without_a_new_report(root):
    first, second = list_runs(root)
    (first.directory / "config.json").write_text("{")
    shutil.copytree(second.directory, second.directory.with_name("20200101T000000Z"))
    result = run_cli("run", "--study", root)
    assert f"{first.name} are missing, or were changed" in result.err
    assert [row[0] for row in query_warehouse(root, HISTORY_QUERY)] == [1, 3]
    assert len(list_runs(root)) == 3


def test_two_systems_agree_with_the_report(study):
    result = api.compare(study, "suffix_rule_with_backoff", "copy_source")
    expected = query_warehouse(
        study,
        "SELECT mean_diff, ci_low, ci_high, p_value FROM comparisons WHERE pair IS NULL AND metric = 'cer' "
        "AND system_a = 'suffix_rule_with_backoff' AND system_b = 'copy_source'",
    )
    cer = result.differences.set_index("metric").loc["cer"]
    assert cer[["mean_diff", "ci_low", "ci_high", "p_value"]].tolist() == pytest.approx(expected[0])
    assert cer["mean_b"] == pytest.approx(COPY_CER * 7 / 8)
    assert len(result.rows) == 16


def test_one_system_in_two_runs(study, tmp_path):
    first = list_runs(study)[0].name
    result = api.compare(study, "copy_source", "@previous")
    assert (result.a, result.b) == ("copy_source", f"copy_source@{first}")
    assert result.differences["mean_diff"].tolist() == pytest.approx([-COPY_CER / 8, 1 / 8])
    assert result.rows["item_id"][result.rows["winner"] != "tie"].tolist() == ["007", "007"]
    assert set(result.rows["prediction_b"][result.rows["item_id"] == "NA"]) == {"-al", "-als"}

    output = tmp_path / "rows.csv"
    printed = run_cli("compare", "copy_source@latest", f"@{first}", "--output", output, "--study", study).out
    assert "A wins: the largest 2 of 2" in printed
    assert "bam | bams" in printed
    assert "2 shared row(s) have another source or target" in printed
    assert pd.read_csv(output)["winner"].value_counts().to_dict() == {"tie": 14, "a": 2}
    assert "does not exist yet" in run_cli("compare", "a", "b", "--output", output, fails=True).err


def test_cross_validation_covers_train_and_dev(study):
    result = api.compare(study, "suffix_rule_with_backoff", "copy_source", partition="cv")
    assert result.differences["n_items"].tolist() == [18, 18]


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        ("copy_sorce", {}, "Did you mean 'copy_source'"),
        ("copy_source@1999", {}, "No run that matches @1999"),
        ("source_blind", {"partition": "test"}, "never opens the test"),
        ("source_blind", {"partition": "train"}, "must be one of"),
        ("source_blind", {"pair": "Q"}, "no pair 'Q'"),
        ("trial:1", {"partition": "cv"}, "only dev"),
        ("multi_source", {}, "fill_comparisons"),
        ("trial:1", {}, "romani sweep"),
    ],
)
def test_an_unavailable_operand_is_explained(study, a, options, message):
    with pytest.raises(StudyError, match=message):
        api.compare(study, a, "copy_source", **options)


def test_stale_results_are_refused_but_named_runs_are_not(root):
    replace_in_file(root / "data/raw/A_items.csv", "dal", "dol")
    with pytest.raises(StudyError, match="romani run"):
        api.compare(root, "copy_source", "@previous")
    shutil.rmtree(root / "artifacts")
    assert len(api.compare(root, "copy_source@latest", "@previous").rows) == 16


def test_a_format_1_run_is_compared_only_if_it_was_scored_alike(root):
    directory = list_runs(root)[0].directory
    summary = pd.read_csv(directory / "dev_summary.csv")
    summary.drop(columns="signature").to_csv(directory / "dev_summary.csv", index=False)
    assert len(api.compare(root, "copy_source", "@previous").rows) == 16
    config = json.loads((directory / "config.json").read_bytes())
    (directory / "config.json").write_text(json.dumps(config | {"source": {"cldf": "forms.csv"}}))
    with pytest.raises(StudyError, match=r"was scored as .*punct:kept"):
        api.compare(root, "copy_source", "@previous")
