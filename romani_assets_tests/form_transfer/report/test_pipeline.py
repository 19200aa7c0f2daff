"""The report as the commands write it."""

from romani_assets_tests.form_transfer.report.factories import generate_forms, skip_figure_rendering
from romani_assets_tests.support import query_warehouse, replace_in_file, run_cli, write_study

NUL_SYSTEM = """
class NulOutput:
    def fit(self, examples):
        pass

    def predict(self, queries):
        return ["k\\0" + query.source_form for query in queries]
"""


def read_latest_report(root):
    ((directory,),) = query_warehouse(root, "SELECT folder FROM latest_report")
    (path,) = (root / directory).glob("*.md")
    return path.read_text(encoding="utf-8")


def write_wordlists(root, item_count, related, settings=""):
    cells = {
        sample: dict(enumerate(forms)) for sample, forms in generate_forms("AB", item_count, related).items()
    }
    split = {item: ("train", "train", "dev", "test")[item % 4] for item in range(item_count)}
    return write_study(root, cells, split=split, settings=settings)


@skip_figure_rendering()
def test_unrelated_wordlists_give_a_warning_and_no_better_system(tmp_path):
    root = write_wordlists(tmp_path, 160, related=False)
    result = run_cli("run", "--study", root, "--systems", "edit_transducer")
    for text in (" ".join((result.out + result.err).split()), read_latest_report(root)):
        assert "no system detectably beats both copy_source and source_blind" in text
        assert "no detectable correspondences" in text
        assert "is better than" not in text


@skip_figure_rendering()
def test_nul_in_predictions_is_scored_and_reported(tmp_path):
    root = write_wordlists(tmp_path, 24, True, 'custom_systems = {nul = "nul_system:NulOutput"}')
    (root / "nul_system.py").write_text(NUL_SYSTEM)
    run_cli("run", "--study", root, "--systems", "nul")
    counts = "SELECT count(*), count(DISTINCT row_id) FROM {} WHERE system = 'nul'"
    assert query_warehouse(root, counts.format("error_kinds")) == [(12, 12)]
    assert query_warehouse(root, counts.format("edit_operations")) == [(36, 12)]
    assert "| nul | 0.429 |" in read_latest_report(root)


@skip_figure_rendering()
def test_opened_test_leads_the_report_until_it_is_stale(tmp_path):
    root = write_wordlists(tmp_path, 24, related=True)
    run_cli("run", "--study", root, "--systems", "copy_source")
    run_cli("final-test", "--study", root, "--systems", "copy_source")
    report = read_latest_report(root)
    assert "In the final test, 6 items, no system detectably beats both" in report
    assert "The test has been opened 1 time," in report
    replace_in_file(root / "data" / "raw" / "A_items.csv", generate_forms()["A"][3], "kalo")
    run_cli("run", "--study", root, "--systems", "copy_source")
    report = read_latest_report(root)
    assert "The test results of copy_source and source_blind are out of date" in report
    assert "Forms: 1 changed" in report
