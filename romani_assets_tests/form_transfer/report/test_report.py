"""Complete run directories and reports of synthetic studies, and the HTML page in a browser."""

import json
import shutil
import subprocess
import sys
import warnings
from types import SimpleNamespace
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.form_transfer.distances.clustering import cluster_samples
from romani_assets.form_transfer.evaluation.tables import SUMMARY
from romani_assets.form_transfer.report.document import write_report
from romani_assets.form_transfer.report.run import write_run
from romani_assets.form_transfer.report.sections import data, differences, errors, subsets
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets_tests.form_transfer.report.factories import generate_forms, make_noisy_system, make_study

MARKUP = ["<b>", "-av", "=x", "d'ives", "a|b", "$x$", "_", "%", "</script>", "<!--", "བོད", "čhaj"]
SECRET = "quotedform"


def read_file(directory, pattern):
    (path,) = directory.glob(pattern)
    return path.read_text(encoding="utf-8")


def extract_svg_text(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


@pytest.fixture(scope="module")
def full_study():
    """A study with every optional table."""
    rates = {"edit_transducer": 0.1, "pronoun_swap": 0.7, "lora_shared": 0.4, "lora_specialized": 0.3}
    systems = {name: make_noisy_system(rate) for name, rate in rates.items()}
    systems["nul_output"] = lambda source, target, rng: f"{source[:2]}\0{source[2:]}"
    protocol, tables = make_study(
        systems, synthetic=True, display_names={"pronoun_swap": "Our swap"}, lora={"backbone": "tiny"}
    )
    for name in ("summary", "leaderboard", "comparisons"):
        table = tables[name].assign(partition="cv")
        tables[f"cv_{name}"] = table[
            ~table.filter(like="system").isin(["lora_shared", "lora_specialized"]).any(axis=1)
        ]
    fit = {
        "backbone": "tiny",
        "revision": "r",
        "adapter_path": "p",
        "rank": 8,
        "prompt": "study",
        "epochs": 2,
    }
    fit |= {"best_epoch": 2, "dev_cer": 0.1, "seconds": 1.0, "device": "cpu", "precision": "fp32"}
    keys = pd.DataFrame({"system": ["lora_shared", "lora_specialized"], "scope": ["shared", "P0"], "seed": 1})
    epochs = pd.DataFrame({"epoch": [1, 2], "train_loss": [2.0, 1.0], "dev_cer": [0.2, 0.1]})
    gains = {
        "copy_source": [0] * 4,
        "edit_transducer": [0.2, 0.1, 0.1, 0.1],
        "reverse_lookup": [0.3, 0, 0, 0],
    }
    splits = ["random_rows", "item_slot", "item_no_exclusions", "audited"]
    exposure = pd.DataFrame(gains, splits).rename_axis("split").reset_index()
    exposure = exposure.melt("split", var_name="system", value_name="cer_gain_over_copy")
    change = {"pair": "P0", "source_sample": "A", "target_sample": "B", "source": SECRET, "target": "b"}
    change |= {"left_context": "", "right_context": "#", "n_items": 40, "share": 1.0, "examples": ["ča → čb"]}
    cells = [
        (s, item, "UNK", form) for s, forms in generate_forms().items() for item, form in enumerate(forms)
    ]
    forms = pd.DataFrame(cells, columns=["sample_id", "item_id", "slot", "form"])
    forms.loc[forms["sample_id"] == "C", "form"] += "ka"
    tables["sample_distances"], tables["sample_clusters"] = cluster_samples(forms, SegmentCodec(), 1)
    samples = {"sample_id": ["A", "B", "C"], "name": ["Northern Romani", "Southern Romani", None]}
    return protocol, tables | {
        "samples": pd.DataFrame(samples).assign(latitude=[55, 42, None], longitude=[24, 21, None]),
        "fits": keys.assign(trainable_parameters=1000, **fit),
        "training_curves": keys.merge(epochs, how="cross"),
        "exposure_summary": exposure.assign(item_macro_cer=0.35 - exposure["cer_gain_over_copy"]),
        "learning_curve": pd.DataFrame(
            {"system": "edit_transducer", "n_train_items": [5, 40], "item_macro_cer": [0.3, 0.1]}
        ),
        "correspondences": pd.DataFrame([change]),
        "excluded_items": pd.DataFrame([{"item_id": "0", "reason": SECRET, "n_rows": 2}]),
        "changes": pd.DataFrame(
            [{"kind": "form", "change": "added", "subject": "A 1", "before": None, "after": SECRET}]
        ),
        "input_notices": pd.DataFrame(
            {"file": "a.csv", "row": [7, None], "kind": "mixed_script", "message": SECRET}
        ),
        "outside_systems": pd.DataFrame(
            {"system": ["old", "nul_output"], "partition": "dev", "is_current": [False, True], "n_blank": 2}
        ),
    }


@pytest.fixture(scope="module")
def run(full_study, tmp_path_factory):
    protocol, tables = full_study
    study = SimpleNamespace(root=tmp_path_factory.mktemp("study"), protocol=protocol, input_hashes={"f": "h"})
    return write_run(study, tables)


@pytest.fixture(scope="module")
def markup_report(tmp_path_factory):
    """A report with markup in every name and form."""
    forms = {
        name: [f"ka{form}{ending}" for form in ["drom", *MARKUP]]
        for name, ending in [("$x$_%", "o"), ("བོད&'", "u")]
    }
    study = make_study(
        {}, forms, ["train"] + ["dev"] * 12, name="</title><b>study", pairs={"<b>_": list(forms)}
    )
    with warnings.catch_warnings(action="error"):
        return write_report(*study, tmp_path_factory.mktemp("markup")).html_path


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


def test_run_directory_has_records_and_scores(run):
    assert (run.directory / f"report_{run.timestamp}.html").is_file()
    assert json.loads(read_file(run.directory, "config.json"))["hyperparameters"] == {
        "prompt": "study",
        "rank": 8,
    }
    manifest = json.loads(read_file(run.directory, "manifest.json"))
    assert (manifest["input_hashes"], manifest["seeds"]["lora"]) == ({"f": "h"}, [1, 2, 3])
    assert json.loads(read_file(run.directory, "data_audit.json"))["counts"]["dev_rows"] == 240
    assert list(pd.read_csv(run.directory / "dev_summary.csv")) == [*SUMMARY.names, "data"]
    assert pd.read_csv(run.directory / "dev_predictions.csv")["system"].value_counts()["nul_output"] == 240
    assert list(run.pictures) == ["Leaderboard", "Paired differences", "Exposure leaky", "Sample tree"]
    assert all(png.startswith(b"\x89PNG") and len(png) < 100_000 for png in run.pictures.values())


def test_report_text_matches_the_tables(run, full_study):
    report = read_file(run.directory, "*.md")
    cer = full_study[1]["leaderboard"].set_index("system")["item_macro_cer"]
    assert report.split("\n## ")[1].startswith(
        "Best system\n\nIn cross-validation over train and dev, 40 items, "
        f"edit_transducer has the lowest CER, {cer['edit_transducer']:.3f}, and is better than both"
    )
    for expected in [
        "CER is the edit distance in characters",
        "Copying the source form scores a CER of 0.143, with 0.0% exactly right",
        "reverse_lookup scores a leaky CER of 0.050 under a random split of the rows, against 0.350",
        "That gain of 0.200 falls to 0.100 under the audited split",
        "0.0% for lora_shared (tiny stand-in)",
        "Not run on the current data: source_form_lookup, suffix_rule_with_backoff and",
        "outside system old are omitted",
        "outside system nul_output include 2 blanks",
        f"| a.csv, row 7 | {SECRET} |",
        "| P1 | Northern Romani, C |",
        f"| Northern Romani → Southern Romani | {SECRET} → b / \\_\\# |",
        "| nul_output | 0.286 |",
        "| Copy source | – | – | – | – | 100.0% |",
        "test:sign-flip",
    ]:
        assert expected in report
    assert "\0" not in read_file(run.directory, "*.html") and "\\u20390000\\u203a" in read_file(
        run.directory, "*.html"
    )


def test_every_exported_table_and_figure_has_its_labels(run):
    figures = {path.stem: extract_svg_text(path) for path in run.directory.glob("figures/*.svg")}
    tables = {path.stem: path.read_text(encoding="utf-8") for path in run.directory.glob("tables/*")}
    names = "leaderboard paired_differences directions_dev exposure_leaky learning_curve training_curves"
    names += " sample_tree sample_distances sample_map"
    assert set(figures) == {path.stem for path in run.directory.glob("figures/*.pdf")} == set(names.split())
    assert {"funnel", "audit", "leaderboard_cv", "leaderboard_dev", "correspondences", "fits"} <= set(tables)
    for name, text in [*figures.items(), *tables.items()]:
        assert "synthetic data" in text.lower(), name
        assert "tiny" in text or "LoRA" not in text, name
        assert ("leak probe" in text) == ("Leaky on purpose" in text) == (name == "exposure_leaky")
    assert ["nothing about ByT5" in tables[f"leaderboard_{name}"] for name in ("dev", "cv")] == [True, False]
    assert "95% intervals. The tiny backbone is a stand-in" in read_file(run.directory, "*.md")
    assert "Our swap &" in tables["leaderboard_dev"]
    assert "Edit transducer &" in tables["leaderboard_dev"] and "Edit transducer" in figures["leaderboard"]


@pytest.mark.skipif(not shutil.which("lualatex"), reason="lualatex is not on PATH")
def test_every_table_and_figure_compiles(run, tmp_path):
    command = [
        "lualatex",
        "-interaction=nonstopmode",
        "-halt-on-error",
        f"-output-directory={tmp_path}",
        "floats",
    ]
    result = subprocess.run(command, cwd=run.directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:]
    page_count = len([*run.directory.glob("tables/*.tex"), *run.directory.glob("figures/*.pdf")])
    assert f"floats.pdf ({page_count} pages" in read_file(tmp_path, "floats.log")
    assert "Missing character" not in read_file(tmp_path, "floats.log")


def test_report_without_forms_quotes_no_form_or_gloss(full_study, tmp_path):
    write_report(*full_study, tmp_path, include_forms=False)
    text = "".join(path.read_text("utf-8") for path in tmp_path.rglob("*.*") if path.suffix != ".pdf")
    private = [SECRET, "gloss", *(form[:6] for form in generate_forms()["A"])]
    assert [word for word in private if word in text or json.dumps(word)[1:-1] in text] == []
    assert "mixed_script (2)" in text and "Share of rows by error kind" in text


def test_long_tables_are_truncated_with_a_query(tmp_path, monkeypatch):
    for module, limit in ((errors, "MAX_ERRORS"), (differences, "MAX_ROWS"), (data, "MAX_ROWS")):
        monkeypatch.setattr(module, limit, 1)
    monkeypatch.setattr(subsets, "MAX_DIRECTIONS", 2)
    write_report(*make_study({}), tmp_path)
    report = read_file(tmp_path, "report.md")
    assert "with 1 of the 240 errors" in report
    assert "Shown: the easiest and hardest 2 of 6." in report
    assert "Shown: the first 1 of 3." in report
    assert [query.split()[3] for query in report.split("```")[1::2]] == [
        "audit_pass",
        "comparisons",
        "summary",
        "error_kinds",
    ]
    assert "Not answered: lora_shared and lora_specialized were not run" in report
    assert "The exposure experiments were not run" in report
    assert "synthetic" not in report.lower()


def test_markup_in_names_is_escaped(markup_report):
    directory = markup_report.parent
    assert r"| &lt;b&gt;\_ | \$x\$\_%, བོད&amp;' |" in read_file(directory, "*.md")
    assert r"\textless{}b\textgreater{}\_ & \$x\$\_\%, བོད\&' &" in read_file(directory, "tables/pairs.tex")
    assert "$x$_% → བོད&'" in extract_svg_text(directory / "figures" / "directions_dev.svg")
    assert "<b>" not in read_file(directory, "*.html")


def test_error_filters_select_rows_and_survive_the_back_button(browser, markup_report):
    page, requests, page_errors = browser.new_page(offline=True), set(), []
    page.on("request", lambda request: requests.add(request.url))
    page.on("pageerror", lambda error: page_errors.append(error))
    page.goto(markup_report.as_uri())
    sources = page.locator("#errors td:nth-child(3)")
    assert page.title() == "</title><b>study"
    page.select_option("[name=system]", "Copy source")
    assert sources.all_text_contents() == [f"ka{form}{ending}" for form in MARKUP for ending in "ou"]
    page.fill("[name=search]", "CHAJ")
    page.select_option("[name=direction]", "$x$_% → བོད&'")
    page.click("nav a")
    page.goto("about:blank")
    for _ in range(2):
        page.go_back()
        assert [page.input_value(f"[name={name}]") for name in ("search", "system")] == [
            "CHAJ",
            "Copy source",
        ]
        assert sources.all_text_contents() == ["kačhajo"]
    assert page.inner_text("#error-count") == "1 of 24 errors match; 1 shown."
    assert (page.inner_text("#errors del"), page.inner_text("#errors ins")) == ("o", "u")
    assert ({url.partition("#")[0] for url in requests}, page_errors) == ({markup_report.as_uri()}, [])


def test_figures_and_error_rows_fit_a_phone_screen(browser, run):
    page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
    page.goto(next(run.directory.glob("*.html")).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cells = page.eval_on_selector_all(
        "#errors td", "cells => cells.map(c => c.getBoundingClientRect().right)"
    )
    assert 0 < max(cells) <= 390
    get_sizes = "ts => ts.map(t => parseFloat(t.style.fontSize) * t.ownerSVGElement.getScreenCTM().a)"
    assert min(page.eval_on_selector_all("figure text", get_sizes)) >= 9


def test_diff_keeps_a_combining_mark_with_its_base():
    assert errors.diff_graphemes("kər", "kə\u0301r") == (["k", "ə", "r"], ["k", "ə\u0301", "r"])


@given(st.text("ab\u0301", max_size=8), st.text("ab\u0301", max_size=8))
def test_diff_spans_cover_both_forms_and_share_the_even_ones(prediction, reference):
    left, right = errors.diff_graphemes(prediction, reference)
    assert ("".join(left), "".join(right)) == (prediction, reference)
    assert left[::2] == right[::2]


def test_run_and_verdict_do_not_import_matplotlib():
    code = "import sys; from romani_assets.form_transfer.report import run, verdict\n"
    code += "sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
