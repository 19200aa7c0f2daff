import re
import zipfile
from datetime import date

import pytest

from romani_assets.tabular.appending import append_rows
from romani_assets.tabular.sheets import Layout, read_table
from romani_assets_tests.form_transfer.preparation.helpers import select_values
from romani_assets_tests.tabular.file_formats import build_workbook, save_with_xml

LAYOUT = Layout(("id", "text"))
HEADER = ["id", "text"]


def read_workbook(path, book=None):
    if book:
        book.save(path)
    problems = []
    return read_table(path, "book", LAYOUT, None, problems), [str(problem) for problem in problems]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def test_numbers_are_read_as_the_sheet_shows_them(path):
    ids = [12, 12.0, 7, 1.1, 1.1, 0.1 + 0.2, "007", "1.10", 123456789012]
    book = build_workbook([HEADER, *([item, "a"] for item in ids)])
    book.active["A4"].number_format, book.active["A5"].number_format = "000", "0.00"
    table, problems = read_workbook(path, book)
    assert table.id.tolist() == ["12", "12", "007", "1.10", "1.1", "0.3", "007", "1.10", "123456789012"]
    assert problems == []


def test_dates_errors_and_unevaluated_formulas_are_rejected_only_in_required_columns(path):
    rows = [[date(2020, 10, 1), "a"], ["2", "=-av"], ["3", "#NAME?"], ["4", "a", date(2020, 1, 1), "=A1"]]
    _, problems = read_workbook(path, build_workbook([[*HEADER, "seen", "sum"], *rows]))
    assert [re.split("[:.] (?=it|Rec)", problem)[0] for problem in problems] == [
        "book, row 2: id has lost its text",
        "book, row 3: text (cell B3) is a formula that was never evaluated",
        "book, row 4: text has lost its text",
    ]


def test_a_computed_formula_gives_its_result(path):
    book = build_workbook([HEADER, ["=6*2", "a"]])
    book.active["A2"] = "=6*2"
    save_with_xml(book, path, b"<f>6*2</f>", b"<f>6*2</f><v>12</v>")
    table, problems = read_workbook(path)
    assert (select_values(table, "id", "text"), problems) == ([("12", "a")], [])


def test_a_cell_merged_downwards_fills_its_rows(path):
    book = build_workbook([HEADER, ["1", "a"], ["2"], ["3", "b"], [], ["4"]])
    for cells in ["B2:B3", "A4:A5", "B4:B5"]:
        book.active.merge_cells(cells)
    assert select_values(read_workbook(path, book)[0], "id", "text", "row") == [
        ("1", "a", 2),
        ("2", "a", 3),
        ("3", "b", 4),
        ("4", "", 6),
    ]


def test_escapes_are_undone_once(path):
    book = build_workbook([HEADER, ["1", "a_x000D_\nb"], ["2", "_x005F_x000D_"]])
    assert read_workbook(path, book)[0].text.tolist() == ["a\nb", "_x000D_"]


def test_hidden_rows_and_rows_beyond_the_recorded_range_are_read(path):
    book = build_workbook([HEADER, ["1", "a"], ["2", "b"]])
    book.active.row_dimensions[2].hidden = True
    save_with_xml(book, path, b'ref="A1:B3"', b'ref="A1"')
    assert read_workbook(path)[0].text.tolist() == ["a", "b"]


def test_a_second_sheet_that_lacks_a_column_is_not_skipped(path):
    layout, problems = Layout(("id", "text", "slot")), []
    build_workbook([[*HEADER, "slot"], ["1", "a", "1SG"]], [HEADER, ["2", "b"]]).save(path)
    assert read_table(path, "book", layout, None, problems) is None
    assert str(problems[0]).startswith("book [Sheet1], row 1: has no column 'slot'")


def test_formatted_empty_rows_are_skipped_and_do_not_count_towards_the_limit(path, monkeypatch):
    monkeypatch.setattr("romani_assets.tabular.workbooks.MAX_ROWS", 10)
    empty = b"".join(b'<row r="%d" s="0"><c r="A%d" s="0"/></row>' % (n, n) for n in range(3, 2**20, 1000))
    save_with_xml(build_workbook([HEADER, ["1", "a"]]), path, b"</sheetData>", empty + b"</sheetData>")
    table, problems = read_workbook(path)
    assert (select_values(table, "id", "text"), problems) == ([("1", "a")], [])


def test_a_sheet_past_the_limits_is_rejected(path, monkeypatch):
    book = build_workbook([HEADER, ["1", "a"], ["2", "b"]])
    book.active["XFD3"] = "stray"
    assert "row 3: has more than the limit of 1,000 columns" in read_workbook(path, book)[1][0]
    monkeypatch.setattr("romani_assets.tabular.workbooks.MAX_ROWS", 1)
    assert "rows. Split it" in read_workbook(path)[1][0]
    monkeypatch.setattr("romani_assets.tabular.workbooks.MAX_FILE_BYTES", path.stat().st_size + 1)
    assert "unpacks to more than the limit" in read_workbook(path)[1][0]


@pytest.mark.parametrize("needs_recalculation", [True, False])
def test_a_cached_zero_is_trusted_only_if_the_workbook_was_calculated(path, needs_recalculation):
    book = build_workbook([HEADER, ["=1-1", "a"]])
    book.calculation.fullCalcOnLoad = needs_recalculation
    save_with_xml(book, path, b"<f>1-1</f>", b"<f>1-1</f><v>0</v>")
    problems = read_workbook(path)[1]
    assert ["(cell A2) is a formula that was never evaluated" in p for p in problems] == [
        True
    ] * needs_recalculation


def test_a_strict_ooxml_workbook_is_read_and_appended_to(path):
    transitional = path.with_stem("transitional")
    build_workbook([HEADER, ["1", "a"]]).save(transitional)
    namespace = re.compile(
        rb"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument|drawingml)/2006/"
    )
    with zipfile.ZipFile(transitional) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, namespace.sub(rb"http://purl.oclc.org/ooxml/\1/", source.read(name)))
    append_rows(path, "book", LAYOUT, None, [{"id": "2", "text": "b"}])
    assert select_values(read_workbook(path)[0], "id", "text") == [("1", "a"), ("2", "b")]
