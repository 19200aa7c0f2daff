import shutil
import subprocess
import warnings

import pytest
from matplotlib.text import Text

from romani_assets.documents.blocks import Document, Section, TableBlock, truncate_table, write_document
from romani_assets.documents.figures import create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, format_list

FORMS = [
    "čhaj",
    "kə\u0301r",
    "t͡ʃʰiːb",
    "ŋɣʔɬɨ",
    "пани",
    "[v]on",
    "*a",
    r"\input{x}",
    "$^_~%#&",
    "a\0b",
    "→ − ∞ ␣ ∅ …",
]


def test_missing_glyphs_stay_text_in_svg_and_become_code_points_elsewhere():
    with warnings.catch_warnings(action="error"), create_figure("čə", 2, False) as figure:
        axes = figure.subplots()
        axes.set_yticks([0], ["ཀ_$x$"])
        axes.set_xticks([0], ["ཁ"])
        block = export_figure(figure, "name", "caption", with_png=True)
    assert "ཀ_$x$" in block.svg
    assert {"čə", "‹0F40›_$x$", "‹0F41›"} <= {text.get_text() for text in figure.findobj(Text)}
    assert block.pdf.startswith(b"%PDF") and b"/Type3" not in block.pdf
    assert block.png.startswith(b"\x89PNG")


def test_only_a_truncated_table_has_a_note_and_a_query():
    table = TableBlock("name", "Rows.", ["A", "B"], "l", [["1", "2"]])
    assert table.alignment == "lr"
    assert truncate_table(table, 1, "FROM t") == table
    truncated = truncate_table(table, 2000, "FROM t")
    assert (truncated.caption, truncated.query) == ("Rows. Shown: the first 1 of 2,000.", "FROM t")


def test_numbers_and_lists():
    values = [-0.0001, 0.25, -0.25, float("inf"), float("nan")]
    assert [format_decimal(value, signed=True) for value in values] == [
        "0.000",
        "+0.250",
        "−0.250",
        "+∞",
        "–",
    ]
    assert [format_list(names, 2) for names in ("a", "abc", "abcd")] == ["a", "a, b and c", "a, b and 2 more"]


@pytest.mark.skipif(not shutil.which("lualatex"), reason="lualatex is not on PATH")
def test_latex_compiles_with_every_glyph_and_fits_the_page(tmp_path):
    with create_figure("čə", 12, True) as figure:
        figure.subplots().plot([0, 1])
        block = export_figure(figure, "a_figure", "5% of č & ə")
    wide = TableBlock("wide_table", " ".join(FORMS), FORMS, "l", [FORMS] * 2)
    tall = TableBlock("tall_table", "Tall.", ["Form"], "l", [[form] for form in FORMS * 8])
    write_document(Document("Title", "", [Section("Section", [wide, tall, block])], True), tmp_path, "report")
    command = ["lualatex", "-interaction=nonstopmode", "-halt-on-error", "floats.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:]
    log = (tmp_path / "floats.log").read_text(encoding="utf-8")
    assert "floats.pdf (3 pages" in log
    assert [
        problem for problem in ("Missing character", "Overfull", "Float too large") if problem in log
    ] == []
    assert all("a‹0000›b" in (tmp_path / name).read_text("utf-8") for name in ("report.md", "report.html"))
