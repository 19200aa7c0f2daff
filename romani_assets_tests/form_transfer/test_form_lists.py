import pytest
from openpyxl import Workbook

from romani_assets.errors import InputError
from romani_assets.form_transfer.form_lists import read_source_forms

EXPECTED = [(["me kerav"], "1SG"), ([""], ""), (["kher, čher"], ""), ([""], ""), (["-av"], "")]
CSV_BODY = 'me kerav,1SG\n\n"kher, čher",\n?,\n\'-av,\n'


def read_text_forms(path, text, samples=("A",)):
    path.write_bytes(text.encode())
    return read_source_forms(path, None, samples)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("forms.csv", CSV_BODY),
        ("forms.csv", CSV_BODY + ",\n\n"),
        ("forms.csv", "sep=,\r\n" + CSV_BODY.replace("\n", "\r\n")),
        ("forms.csv", "Form,Slot\n" + CSV_BODY),
        ("forms.csv", "A,slot\n" + CSV_BODY),
        ("forms.txt", "me kerav\t1SG\n \nkher, čher\n?\n-av"),
    ],
)
def test_each_row_up_to_the_last_form_gives_one_request(tmp_path, name, text):
    assert read_text_forms(tmp_path / name, text) == EXPECTED


@pytest.mark.parametrize("header", [[], [["form", "slot"]]])
def test_an_empty_row_of_a_workbook_is_kept(tmp_path, header):
    workbook = Workbook()
    for row in [*header, ["me kerav", "1SG"], [], ["kher, čher"], ["?"], ["-av"]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "forms.xlsx")
    assert read_source_forms(tmp_path / "forms.xlsx", None, ["A"]) == EXPECTED


def test_several_sources_are_read_in_the_given_order(tmp_path):
    rows = read_text_forms(tmp_path / "forms.csv", "B,A\nb,a\n,\n?,c\n", ["A", "B"])
    assert rows == [(["a", "b"], ""), (["", ""], ""), (["c", ""], "")]


def test_a_quoted_line_break_does_not_join_words(tmp_path):
    assert read_text_forms(tmp_path / "forms.csv", '"me\nkerav"\n') == [(["me\nkerav"], "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("word,slot\npani,UNK\n", "has no column 'form'"), ("pani\n#NAME?\n", "row 2: form has lost its text")],
)
def test_a_file_that_would_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text_forms(tmp_path / "forms.csv", text)
