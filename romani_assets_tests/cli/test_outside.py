"""`romani export` and `romani score`."""

import csv
import shutil

import pytest

from romani_assets.form_transfer.gaps.names import SYSTEM_NAMES as GAP_FILLING_SYSTEMS
from romani_assets_tests.form_transfer.report.factories import skip_figure_rendering
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli, write_rows, write_study

WORDS = ["kher", "jagalo", "pani", "manro", "ratvalo", "čhib", "dives", "baro"]
CELLS = {"A": dict(enumerate(WORDS)), "B": {index: f"{word}s" for index, word in enumerate(WORDS)}}
SPLIT = dict(enumerate(["train"] * 3 + ["dev"] * 3 + ["test"] * 2))


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def exported_study(tmp_path_factory):
    root = write_study(tmp_path_factory.mktemp("outside"), CELLS, split=SPLIT)
    run_cli("export", root / "out", "--study", root)
    return root


@pytest.fixture
def root(exported_study, tmp_path):
    with skip_figure_rendering():
        yield shutil.copytree(exported_study, tmp_path / "study")


def score_export(root, predict, name="mine", pattern="out/dev_*", fails=False):
    paths = []
    for path in sorted(root.glob(pattern)):
        paths.append(root / f"{path.stem}.csv")
        rows = [[row["row_id"], row["source_form"], predict(row["source_form"])] for row in read_rows(path)]
        write_rows(paths[-1], "row_id,source_form,prediction", rows)
    return run_cli("score", *paths, "--name", name, "--study", root, fails=fails)


def test_no_exported_file_holds_an_answer_or_pairs_two_rows(exported_study):
    files = {path.name: read_rows(path) for path in (exported_study / "out").iterdir()}
    assert files.keys() == {"train.tsv", "dev_A.tsv", "dev_B.tsv"}
    assert {row["source_form"] for row in files["dev_A.tsv"]} == set(WORDS[3:6])
    assert list(files["dev_A.tsv"][0]) == [
        "row_id",
        "pair",
        "source_sample",
        "target_sample",
        "slot",
        "source_form",
    ]
    assert len({row["row_id"][-12:] for name in ("dev_A.tsv", "dev_B.tsv") for row in files[name]}) == 6
    assert [
        (row["group"], row["accepted"]) for row in files["train.tsv"] if row["source_form"] == "pani"
    ] == [("2", "panis")]


def test_predictions_are_stored_with_the_inputs_and_count_on_the_same_rows_only(root):
    score_export(root, str, "<b>mine")
    shutil.rmtree(root / "artifacts")
    run_cli("run", "--study", root, "--systems", "copy_source")
    scores = dict(query_warehouse(root, "SELECT system, item_macro_cer FROM leaderboard"))
    assert scores["<b>mine"] == scores["copy_source"]

    replace_in_file(root / "data/raw/A_items.csv", "kher", "ker")
    assert (
        "<b>mine was scored on other rows" in run_cli("run", "--study", root, "--systems", "copy_source").err
    )
    assert ("<b>mine",) not in query_warehouse(root, "SELECT system FROM leaderboard")
    assert "outdated export" in score_export(root, str, fails=True).err


@pytest.mark.parametrize(
    ("predict", "pattern", "message"),
    [
        (str, "out/dev_A*", "lacks 3 of the 6 dev rows, from B"),
        (lambda form: form.encode("ascii", "replace").decode(), "out/dev_*", "'?hib' has lost a letter"),
        (lambda form: form.encode().decode("latin-1"), "out/dev_*", "has lost a letter"),
        (" ".join, "out/dev_*", "segmented by spaces"),
        (lambda form: "", "out/dev_*", "dev_A.csv, dev_B.csv: has no predictions"),
    ],
)
def test_invalid_predictions_are_refused(root, predict, pattern, message):
    assert message in score_export(root, predict, pattern=pattern, fails=True).err
    assert not (root / "data/predictions").exists()


@pytest.mark.parametrize("name", ["copy_source", *GAP_FILLING_SYSTEMS])
def test_the_name_of_a_built_in_system_is_refused(root, name):
    assert "Choose another" in score_export(root, str, name, fails=True).err


def test_unknown_changed_and_repeated_rows_are_named(root):
    rows = [
        [row["row_id"], row["source_form"], "x"] for path in root.glob("out/dev_*") for row in read_rows(path)
    ]
    write_rows(
        root / "mine.csv",
        "row_id,source_form,prediction",
        [["r0", "a", "a"], [rows[1][0], "b", "b"], *rows[2:], rows[2]],
    )
    message = run_cli("score", root / "mine.csv", "--name", "mine", "--study", root, fails=True).err
    for expected in ("row 2: 'r0' is not", "row 3: the source form is now", "repeats", "lacks 1 of"):
        assert expected in message


def test_blank_predictions_are_reported(root):
    assert "2 prediction(s) are blank" in score_export(root, lambda form: "" if "manro" in form else form).err
    assert query_warehouse(root, "SELECT n_blank FROM outside_systems") == [(2,)]


def test_exporting_and_scoring_the_test_is_one_opening(root):
    run_cli("export", root / "final", "--test", "--study", root)
    assert query_warehouse(root, "SELECT kind, systems FROM test_openings") == [("outside", [])]
    assert "opened 1 time" in score_export(root, str, pattern="final/test_*").out
    assert query_warehouse(root, "SELECT system FROM leaderboard WHERE partition = 'test' ORDER BY 1") == [
        ("copy_source",),
        ("mine",),
        ("source_blind",),
    ]
