"""Study creation, the review commands, and the commands' messages for invalid inputs."""

import csv
import subprocess

import pytest
from openpyxl import load_workbook

from romani_assets.form_transfer.study import Study
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli, write_rows, write_study

pytestmark = pytest.mark.usefixtures("placeholder_figures")

FORMS = {"1": "kher", "2": "-av", "3": "=x", "4": "<b>", "5": "d'ives", "6": "čhib"}
SPLIT = {"1": "train", "2": "dev", "3": "dev", "4": "dev", "5": "dev", "6": "test"}


@pytest.fixture
def root(tmp_path):
    return write_study(tmp_path / "study", {"A": FORMS, "B": FORMS}, {"Kara–Lin/Teg's": ["A", "B"]}, SPLIT)


def test_the_rms_template_keeps_exports_out_of_git(tmp_path):
    run_cli("init", tmp_path, "--template", "rms")
    protocol = Study(tmp_path).protocol
    assert list(protocol.pairs.values()) == [("RO-059", "RO-072"), ("RO-008", "RO-065"), ("RO-025", "RO-062")]
    assert (protocol.lora.backbone, protocol.lora.seeds) == ("google/byt5-small", (1, 2, 3))
    assert "RO-059_items.csv" in run_cli("audit", "--study", tmp_path, fails=True).err
    for name in ("raw/RO-059_items.csv", "reviews.csv", "corrections.xlsx"):
        (tmp_path / "data" / name).write_text("restricted")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    untracked = subprocess.run(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path, capture_output=True, text=True
    )
    assert untracked.stdout.split() == [".gitignore", "data/protocol.toml"]
    assert "nothing is overwritten" in run_cli("init", tmp_path, fails=True).err


def test_a_directory_that_is_no_study_is_unchanged(tmp_path):
    assert "is not a study" in run_cli("run", "--study", tmp_path, fails=True).err
    assert list(tmp_path.iterdir()) == []


def test_a_stale_correction_is_reported_with_every_other_problem(root):
    header = "correction_id,sample_id,item_id,old,new,verified"
    write_rows(
        root / "data/corrections.csv",
        header,
        [["c7", "A", "1", "zz", "y", "yes"], ["c8", "A", "99", "k", "y", "yes"]],
    )
    replace_in_file(root / "data/split.csv", "6,test", "6,tset")
    lines = run_cli("run", "--study", root, fails=True).err.splitlines()
    assert [line.split(": ")[-3:-1] for line in lines[1:3]] == [
        ["data/corrections.csv, row 2", "correction c7 is stale"],
        ["data/corrections.csv, row 3", "correction c8 is stale"],
    ]
    assert lines[3].startswith("data/split.csv, row 7: partition is 'tset'")


def test_a_new_item_stops_the_run_until_it_alone_is_assigned(root):
    before = (root / "data/split.csv").read_text()
    for sample in "AB":
        with (root / f"data/raw/{sample}_items.csv").open("a") as file:
            file.write(f"{sample},7,,,nevo,new\n")
    assert "lacks 1 item(s): 7. Run `romani assign`" in run_cli("audit", "--study", root, fails=True).err
    assert (root / "data/split.csv").read_text() == before
    run_cli("assign", "--study", root)
    assert (root / "data/split.csv").read_text() == before + "7,train\n"
    assert "passed all" in run_cli("audit", "--study", root).out


def test_formula_like_forms_stay_text_and_round_trip_through_score(root, tmp_path):
    run_cli("export", tmp_path / "out", "--spreadsheet", "--study", root)
    paths = sorted(tmp_path.glob("out/dev_*.csv"))
    for path in paths:
        header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
        index = header.index("source_form")
        assert {row[index] for row in rows} == {"'-av", "'=x", "<b>", "d'ives"}
        write_rows(path, [*header, "prediction"], [[*row, row[index]] for row in rows])
    run_cli("score", *paths, "--name", "mine", "--study", root)
    scored = query_warehouse(
        root, "SELECT DISTINCT prediction, cer FROM predictions WHERE system = 'mine' ORDER BY 1"
    )
    assert scored == [("-av", 0), ("<b>", 0), ("=x", 0), ("d'ives", 0)]
    (output,) = root.glob("reports/runs/*/dev_predictions.csv")
    cells = {cell for row in csv.reader(output.read_text(encoding="utf-8-sig").splitlines()) for cell in row}
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert "[bold]x" in run_cli("sql", "SELECT '[bold]x'", "--study", root).out


def test_a_custom_system_is_scored_and_stale_when_its_code_changes(root):
    source = "class Mine:\n    def fit(self, examples): self.form = examples[0].target_form\n"
    (root / "custom_system.py").write_text(
        source + "    def predict(self, queries): return [self.form] * len(queries)\n"
    )
    replace_in_file(
        root / "data/protocol.toml",
        "[pairs]",
        '[custom_systems]\nmine = "custom_system:Mine"\nmissing = "nowhere:X"\n[pairs]',
    )
    run_cli("run", "--study", root, "--systems", "mine")
    assert query_warehouse(root, "SELECT DISTINCT prediction FROM predictions WHERE system = 'mine'") == [
        ("kher",)
    ]
    assert (
        "custom_systems.missing: " in run_cli("run", "--study", root, "--systems", "missing", fails=True).err
    )
    replace_in_file(root / "custom_system.py", "self.form]", "self.form * 2]")
    assert "stale" in run_cli("final-test", "--study", root, "--systems", "mine", fails=True).err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item_id,partition\n7,test\n", "may have made 7 of the id 007"),
        ("item_id,partiton\n007,dev\n", "Did you mean 'partiton'?"),
        ("item_id,partition\n007,holdout\n", "partition is 'holdout'. Write one of: train, dev, test."),
    ],
)
def test_an_invalid_split_file_is_rejected_with_its_cause(tmp_path, text, cause):
    write_study(tmp_path, {"A": {"007": "a"}, "B": {"007": "b"}})
    (tmp_path / "data/split.csv").write_text(text)
    assert cause in run_cli("audit", "--study", tmp_path, fails=True).err


def test_the_review_commands_omit_sealed_items_and_work_with_an_incomplete_split(root):
    for old, new in [("kher", "kh\u0435r"), ("čhib", "čh\u0456b")]:
        replace_in_file(root / "data/raw/A_items.csv", old, new)
    replace_in_file(root / "data/split.csv", "5,dev\n", "")

    def export_queue(*options):
        result = run_cli("review", "export", *options, "--study", root)
        return result.out.strip(), result.err, load_workbook(result.out.strip())

    _, _, workbook = export_queue("--include-sealed")
    assert {"1", "6"} <= {cell.value for cell in workbook.active["B"]}
    path, notices, workbook = export_queue()
    assert "--include-sealed" in notices
    assert "6" not in {cell.value for cell in workbook.active["B"]}

    workbook.active["E2"] = "maybe"
    workbook.save(path)
    assert "Nothing was imported." in run_cli("review", "import", path, "--study", root, fails=True).err
    workbook.active["C2"], workbook.active["E2"] = "kher", "accept"
    workbook.save(path)
    result = run_cli("review", "import", path, "--study", root)
    assert "Added 1 review(s) to data/reviews.csv" in result.out
    assert "romani assign" in result.err


def test_a_wide_table_is_audited_and_its_notices_are_printed(root):
    for path in (root / "data/raw").iterdir():
        path.unlink()
    rows = [[item, form, form.replace("e", "\u0435")] for item, form in FORMS.items()]
    write_rows(root / "data/raw/words.csv", "meaning,A,B", rows)
    result = run_cli("audit", "--study", root)
    assert "data/raw/words.csv, row 2: B item 1 mixes scripts" in result.out + result.err
    assert query_warehouse(root, "SELECT count(*) FROM aligned_pairs") == [(12,)]
