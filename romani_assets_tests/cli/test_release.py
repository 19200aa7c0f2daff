"""`romani release` and `romani rebuild`."""

import csv
import hashlib
import itertools
import json
import random
import shutil

import pandas as pd
import pytest
import yaml
from pycldf import Dataset

from romani_assets import api
from romani_assets.errors import StudyError
from romani_assets.form_transfer.release.rebuilding import CellMismatchError
from romani_assets.form_transfer.release.writing import write_release
from romani_assets.form_transfer.report.inputs import OPTIONAL_TABLES, REQUIRED_TABLES
from romani_assets.storage.ledger import read_sealed_items
from romani_assets_tests.form_transfer.report.factories import skip_figure_rendering
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli, write_rows, write_study

SYLLABLES = ["zu", "qi", "xo", "kv", "žy", "jh"]
WORDS = random.Random(1).sample(["".join(parts) for parts in itertools.product(SYLLABLES, repeat=4)], 80)
CELLS = {
    "A": dict(enumerate(WORDS)) | {0: f"me {WORDS[0]}\\qoq {WORDS[0]}s\\{WORDS[0]}l", 1: f"-{WORDS[1]}"},
    "B": {index: f"{word}w" for index, word in enumerate(WORDS)} | {0: f"me {WORDS[0]}w\\tu {WORDS[0]}sw"},
    "unpaired": {2: "secretform"},
}
SPLIT = dict(enumerate(["train"] * 60 + ["dev"] * 10 + ["test"] * 10))
SETTINGS = f"""# A comment that quotes {WORDS[5]}.
systems = ["pronoun_swap"]
[compute]
account = "private-account"
[release]
authors = ["Doe, Jane", "The Lab"]
license = "CC-BY-4.0"
source = "Invented for a test."
"""
ROWS_QUERY = "FROM audited_rows ORDER BY row_id"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = write_study(tmp_path_factory.mktemp("study"), CELLS, split=SPLIT, settings=SETTINGS)
    write_rows(
        root / "data/corrections.csv",
        "correction_id,sample_id,item_id,old,new,verified,reason",
        [
            [f"fix-{WORDS[61]}", "A", 61, WORDS[61], "correctedxo", "yes", f"{WORDS[62]} shows it"],
            ["c2", "A", 1, f"'-{WORDS[1]}", "'=xoxo ", "no", ""],
            ["c3", "B", 3, "w", "wu", "yes", ""],
        ],
    )
    write_rows(
        root / "data/reviews.csv",
        "review_id,sample_id,item_id,source_cell,form_index,form,slot,decision,note",
        [["r1", "A", 0, CELLS["A"][0], 3, "vov reviewedxo", "3SG", "accept", f"compare {WORDS[7]}"]],
    )
    write_rows(root / "data/pronouns.csv", "sample_id,pronoun,slot", [["A", "qoq", "2SG"]])
    write_rows(root / "data/samples.csv", "sample_id,variety,speaker", [["A", "North", "Private Person"]])
    with skip_figure_rendering():
        run_cli("run", "--systems", "pronoun_swap", "--study", root)
    return root


@pytest.fixture(scope="module")
def release(study, tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    assert "contains no forms" in run_cli("release", directory, "--study", study).out
    return directory


@pytest.fixture
def exports(study, tmp_path):
    return shutil.copytree(study / "data/raw", tmp_path / "exports")


def find_texts(directory, texts):
    contents = {path: path.read_bytes().lower() for path in directory.rglob("*") if path.is_file()}
    spellings = {spelling.lower().encode() for text in texts for spelling in (text, json.dumps(text)[1:-1])}
    return [(path.name, text) for path, content in contents.items() for text in spellings if text in content]


def test_no_file_has_a_form_a_gloss_or_a_private_setting(study, release):
    private = ["correctedxo", "reviewedxo", "secretform", "gloss 6", "Private Person", "private-account"]
    assert find_texts(release, [*WORDS, *private, str(study)]) == []
    assert len(find_texts(study / "data", WORDS)) > len(WORDS)


def test_only_long_exports_have_a_public_hash(study, release):
    hashes = {
        path.relative_to(study).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (study / "data").rglob("*.csv")
    }
    expected = {name: hashes.pop(name) for name in ("data/raw/A_items.csv", "data/raw/B_items.csv")}
    assert json.loads((release / "release.json").read_bytes())["input_hashes"] == expected
    assert find_texts(release, hashes.values()) == []


def test_the_public_files_describe_the_study(study, release):
    split = pd.read_csv(release / "split.csv")
    assert dict(zip(split["item_id"], split["partition"], strict=True)) == SPLIT
    assert (release / "corrections.csv").read_text().split() == [
        *("sample_id,item_id,verified", "A,61,True", "A,1,False", "B,3,True")
    ]
    leaderboard = pd.read_csv(release / "results/leaderboard.csv")
    assert set(leaderboard["partition"]) == {"dev"}
    assert leaderboard["item_macro_cer"].tolist() == pytest.approx(
        api.load_table(study, "leaderboard")["item_macro_cer"].tolist()
    )
    statement = (release / "DATA_STATEMENT.md").read_text(encoding="utf-8")
    for text in (
        "| dev | 20 | 10 |",
        "| Corrections applied | 2 |",
        "| A |  | North |",
        "has not been opened",
    ):
        assert text in statement
    citation = yaml.safe_load((release / "CITATION.cff").read_bytes())
    assert citation["authors"] == [{"family-names": "Doe", "given-names": "Jane"}, {"name": "The Lab"}]
    assert query_warehouse(study, "FROM test_openings") == []


def test_a_resaved_copy_rebuilds_the_same_rows_and_annotations(study, release, exports, tmp_path):
    (exports / "unpaired_items.csv").unlink()
    with (exports / "A_items.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    (exports / "A_items.csv").unlink()
    with (exports / "renamed.tsv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([header, *reversed(rows)])
    root = tmp_path / "rebuilt"
    assert "identical" in run_cli("rebuild", release, "--exports", exports, "--study", root).out
    for query in (
        ROWS_QUERY,
        "SELECT * EXCLUDE (file, row) FROM corrections ORDER BY ALL",
        "SELECT * EXCLUDE (file, row) FROM reviews",
    ):
        assert query_warehouse(root, query) == query_warehouse(study, query)
    assert read_sealed_items(root, "romani") == {str(item) for item in range(70, 80)}
    assert "/data/*" in (root / ".gitignore").read_text()
    assert "already holds a study" in run_cli("rebuild", release, "--study", root, fails=True).err


def test_differing_cells_are_listed_and_nothing_is_written(release, exports, tmp_path):
    replace_in_file(exports / "A_items.csv", WORDS[61], "edited")
    replace_in_file(exports / "B_items.csv", "B,9,", "B,900,")
    with pytest.raises(CellMismatchError) as raised:
        api.rebuild_study(release, tmp_path / "rebuilt", exports)
    assert raised.value.cells[["sample_id", "item_id", "status"]].to_numpy().tolist() == [
        ["A", "61", "different"],
        ["B", "9", "missing"],
        ["B", "900", "extra"],
    ]
    assert f"{exports}/A_items.csv, row 63: A item 61 differs" in str(raised.value)
    assert f"{exports}/B_items.csv: B item 9 is missing" in str(raised.value)
    assert not (tmp_path / "rebuilt").exists()


def test_one_sample_does_not_decrypt_the_records(release, exports, tmp_path):
    path = exports / "B_items.csv"
    path.write_text(path.read_text(encoding="utf-8").replace("w,", ","), encoding="utf-8")
    with pytest.raises(StudyError, match=r"too many cells.*copy of: data/raw/B_items\.csv\.$"):
        api.rebuild_study(release, tmp_path / "rebuilt", exports)


def test_the_other_samples_do_not_decrypt_a_sample(study, exports, tmp_path, monkeypatch):
    # Small subsets let one of two samples open the study's layer, as most samples of a large study do.
    monkeypatch.setattr("romani_assets.form_transfer.release.records.STUDY_SUBSET_SIZE", 4)
    with skip_figure_rendering():
        release = api.release_study(study, tmp_path / "release")
    path = exports / "B_items.csv"
    path.write_text(path.read_text(encoding="utf-8").replace("w,", ","), encoding="utf-8")
    with pytest.raises(CellMismatchError, match="B differs in too many cells") as raised:
        api.rebuild_study(release, tmp_path / "rebuilt", exports)
    assert raised.value.cells["status"].tolist() == ["unverifiable"]


def test_rebuild_names_a_missing_or_damaged_input(release, exports, tmp_path):
    def rebuild(*arguments):
        return run_cli("rebuild", *arguments, "--study", tmp_path / "rebuilt", fails=True).err

    assert "is not a release" in rebuild(exports)
    assert "--exports DIR" in rebuild(release)
    assert "is not a directory" in rebuild(release, "--exports", tmp_path / "absent")
    copy = shutil.copytree(release, tmp_path / "copy")
    replace_in_file(copy / "protocol.toml", "P = ", "Q = ")
    assert "audited rows differ" in rebuild(copy, "--exports", exports)
    (copy / "records.bin").write_bytes(b"truncated")
    assert "records.bin is damaged" in rebuild(copy, "--exports", exports)
    (copy / "records.bin").unlink()
    assert "records.bin is missing" in rebuild(copy, "--exports", exports)
    (exports / "B_items.csv").unlink()
    assert "no export has the sample 'B'" in rebuild(release, "--exports", exports)


def test_a_release_with_forms_is_valid_cldf_and_rebuilds_without_exports(study, tmp_path):
    release = api.release_study(study, tmp_path / "open", with_forms=True)
    wordlist = Dataset.from_metadata(release / "cldf/Wordlist-metadata.json")
    assert wordlist.validate()
    parameters = {row["ID"]: (row["Item_ID"], row["Slot"] or "UNK") for row in wordlist["ParameterTable"]}
    forms = [
        (row["Language_ID"], *parameters[row["Parameter_ID"]], row["Form"]) for row in wordlist["FormTable"]
    ]
    assert sorted(forms) == query_warehouse(
        study,
        "SELECT sample_id, item_id, slot, form_normalized FROM canonical_forms "
        "WHERE sample_id <> 'unpaired' ORDER BY ALL",
    )
    assert find_texts(release, ["secretform", "Private Person"]) == []
    api.rebuild_study(release, tmp_path / "rebuilt")
    assert query_warehouse(tmp_path / "rebuilt", ROWS_QUERY) == query_warehouse(study, ROWS_QUERY)


def test_release_refuses_stale_results_and_existing_files(study, release, tmp_path):
    assert "is not empty" in run_cli("release", release, "--study", study, fails=True).err
    assert "data/ holds" in run_cli("release", study / "data/out", "--study", study, fails=True).err
    root = shutil.copytree(study, tmp_path / "study")
    replace_in_file(root / "data/corrections.csv", "correctedxo", "other")
    assert "romani run" in run_cli("release", tmp_path / "out", "--study", root, fails=True).err
    assert not (tmp_path / "out").exists()


def test_a_study_without_scores_is_not_released(study, tmp_path):
    tables = {table.name: table.empty() for table in (*REQUIRED_TABLES, *OPTIONAL_TABLES)}
    with pytest.raises(StudyError, match="no up-to-date scores"):
        write_release(api.audit_study(study), tables, tmp_path, with_forms=False)


def test_lemma_ids_are_withheld_and_openings_reach_the_rebuilt_study(tmp_path):
    root = tmp_path / "study"
    (root / "data/raw").mkdir(parents=True)
    (root / "data/protocol.toml").write_text('name = "lemmas"\n[pairs]\nP = ["A", "B"]\n')
    for sample, suffix in (("A", "a"), ("B", "e")):
        lines = [f"{word}\t{word}{suffix}\tV;PRS;1;SG\n" for word in WORDS]
        (root / f"data/raw/{sample}.tsv").write_text("".join(lines), encoding="utf-8")
    with skip_figure_rendering():
        api.run_study(root, ["copy_source"])
        api.run_final_test(root, ["copy_source"])
    release = api.release_study(root, tmp_path / "release")
    assert find_texts(release, WORDS) == []
    assert set(pd.read_csv(release / "results/leaderboard.csv")["partition"]) == {"dev", "test"}
    assert pd.read_csv(release / "test_openings.csv")["kind"].tolist() == ["final_test"]
    rebuilt = tmp_path / "rebuilt"
    api.rebuild_study(release, rebuilt, root)
    assert query_warehouse(rebuilt, ROWS_QUERY) == query_warehouse(root, ROWS_QUERY)
    assert (rebuilt / "test_ledger.jsonl").read_bytes() == (root / "test_ledger.jsonl").read_bytes()


def test_a_study_without_pairs_releases_every_sample_and_its_gap_filling_scores(tmp_path):
    cells = {
        sample: {index: word + sample.lower() for index, word in enumerate(WORDS[:12])} for sample in "ABC"
    }
    root = write_study(
        tmp_path / "study", cells, split=dict(enumerate(["train"] * 8 + ["dev"] * 2 + ["test"] * 2))
    )
    (root / "data/protocol.toml").write_text('name = "gaps"\n[experiments]\nfolds = 2\n')
    header = "correction_id,sample_id,item_id,old,new,verified"
    write_rows(root / "data/corrections.csv", header, [["c1", "C", 1, "c", "cu", "yes"]])
    with skip_figure_rendering():
        api.run_study(root)
    query = "SELECT partition, system, item_macro_cer FROM {} ORDER BY ALL"
    assert query_warehouse(root, query.format("run_history")) == query_warehouse(
        root, query.format("fill_leaderboard")
    )
    release = api.release_study(root, tmp_path / "release")
    assert find_texts(release, WORDS) == []
    assert "multi_source" in set(pd.read_csv(release / "results/fill_leaderboard.csv")["system"])
    api.rebuild_study(release, tmp_path / "rebuilt", root)
    query = "FROM canonical_forms ORDER BY ALL"
    assert query_warehouse(tmp_path / "rebuilt", query) == query_warehouse(root, query)
    (root / "data/raw/C_items.csv").unlink()
    with pytest.raises(StudyError, match=r"no forms of the released sample\(s\) C"):
        api.rebuild_study(release, tmp_path / "incomplete", root)
