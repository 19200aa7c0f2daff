"""The sealed test items and the ledger, through the commands."""

import shutil

import openpyxl
import pytest

from romani_assets.storage.ledger import read_entries
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli, write_rows, write_study

pytestmark = pytest.mark.usefixtures("placeholder_figures")

CELLS = {"1": "kher", "2": "jag", "3": "pani", "4": "manro", "5": "rat", "6": "čhib"}
SPLIT = {"1": "train", "2": "train", "3": "train", "4": "dev", "5": "test", "6": "test"}
FAILING_SYSTEM = """
class FailsOnTest:
    def fit(self, examples):
        pass

    def predict(self, queries):
        if any(query.source_form == "rat" for query in queries):
            raise MemoryError("out of memory")
        return [query.source_form for query in queries]
"""


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    settings = 'systems = ["copy_source", "fails"]\n[custom_systems]\nfails = "failing_system:FailsOnTest"'
    cells = {"A": CELLS, "B": CELLS | {"6": "čhіb"}}
    root = write_study(tmp_path_factory.mktemp("sealed"), cells, split=SPLIT, settings=settings)
    (root / "failing_system.py").write_text(FAILING_SYSTEM)
    run_cli("run", "--study", root, "--systems", "fails")
    return root


@pytest.fixture
def root(finished_study, tmp_path):
    return shutil.copytree(finished_study, tmp_path / "study")


def test_moving_a_sealed_item_is_refused_until_it_is_recorded(root):
    write_rows(root / "data/split.csv", "item_id,partition", (SPLIT | {"4": "test", "5": "dev"}).items())
    command = ["run", "--study", root, "--systems", "copy_source"]
    assert "moves 1 sealed test item(s) out of test: 5" in run_cli(*command, fails=True).err
    assert query_warehouse(root, "SELECT DISTINCT item_id FROM predictions") == [("4",)]
    assert "exposure of 1 test item(s): 5" in run_cli("unseal", "--study", root).out
    assert "opened 1 time" in run_cli(*command).out
    assert query_warehouse(root, "SELECT kind FROM test_openings") == [("unsealed",)]
    replace_in_file(root / "data/split.csv", "4,test", "4,train")
    assert "out of test: 4" in run_cli(*command, fails=True).err


def test_a_deleted_split_is_not_reshuffled(root):
    shutil.rmtree(root / "artifacts")
    (root / "data/split.csv").unlink()
    assert "records a sealed test" in run_cli("audit", "--study", root, fails=True).err
    run_cli("assign", "--study", root)
    run_cli("audit", "--study", root)
    assert query_warehouse(root, "SELECT item_id FROM item_splits WHERE partition = 'test'") == [
        ("5",),
        ("6",),
    ]


def test_an_opening_survives_without_the_generated_directories(root):
    run_cli("final-test", "--study", root, "--systems", "copy_source")
    for name in ("reports", "artifacts"):
        shutil.rmtree(root / name)
    assert "opened 1 time" in run_cli("run", "--study", root, "--systems", "copy_source").out


def test_a_failed_final_test_is_not_an_opening_and_stores_no_prediction(root):
    assert "out of memory" in run_cli("final-test", "--study", root, fails=True).err
    assert [entry.kind for entry in read_entries(root)] == ["sealed", "failed"]
    assert "opened" not in run_cli("run", "--study", root, "--systems", "fails").out
    assert query_warehouse(root, "SELECT DISTINCT partition FROM predictions") == [("dev",)]


def test_the_review_queue_omits_sealed_items_unless_asked(root):
    def export_item_ids(*options):
        path = run_cli("review", "export", "--study", root, *options).out.strip()
        header, *rows = openpyxl.load_workbook(path).active.values
        return {row[header.index("item_id")] for row in rows}

    assert "6" not in export_item_ids()
    assert "6" in export_item_ids("--include-sealed")
