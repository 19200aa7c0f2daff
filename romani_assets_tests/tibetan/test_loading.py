import pytest

from romani_assets.errors import StudyError
from romani_assets.storage.ledger import seal_items
from romani_assets.tibetan.files import TASK, StudyFiles
from romani_assets.tibetan.gold.base_output import load_base_output
from romani_assets.tibetan.gold.loading import check_seal, load_gold

ROWS = [f"{first}་ {second}་ །" for first in "ཀཁགངཅཆཇཉཏཐ" for second in "ཀཁགངཅཆཇཉཏཐ"]


def write_files(root, contents):
    files = StudyFiles(root)
    for name, rows in contents.items():
        (files.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (files.directory / name).write_text("\n".join(rows), encoding="utf-8")
    return files


def get_keys(gold, partition):
    return {line.key for line in gold.lines[partition]}


def seal_test_lines(files):
    seal_items(files.root, TASK, keys := get_keys(load_gold(files), "test"))
    return keys


@pytest.mark.parametrize("deletes_split", [False, True])
@pytest.mark.parametrize(
    "change",
    [{"dev.txt": ["མི་ ཡོད །"]}, {"train.txt": ROWS}, {"gold/a.txt": ROWS[::-1]}, {"gold/b.txt": ROWS[30:60]}],
    ids=["dev file", "train file", "reordered", "copy"],
)
def test_sealed_lines_stay_in_the_test_when_the_files_change(tmp_path, change, deletes_split):
    files = write_files(tmp_path, {"gold/a.txt": ROWS})
    sealed_keys = seal_test_lines(files)
    write_files(tmp_path, change)
    if deletes_split:
        files.split_path.unlink()
    gold = load_gold(files)
    assert len(sealed_keys) == 10 and sealed_keys <= get_keys(gold, "test")
    assert not sealed_keys & (get_keys(gold, "train") | get_keys(gold, "dev"))


def test_editing_the_split_cannot_release_sealed_lines(tmp_path):
    seal_test_lines(files := write_files(tmp_path, {"gold/a.txt": ROWS}))
    files.split_path.write_text(files.split_path.read_text().replace(",test", ",dev"))
    with pytest.raises(StudyError, match=r"10 in all.*romani tibetan unseal"):
        check_seal(load_gold(files))


def test_files_that_are_not_read_are_listed(tmp_path):
    skipped = ["gold/text.docx", "old/train.txt", "test.txt.txt", "train2.txt"]
    used = [
        "Train.TXT",
        "gold/a.conllu",
        "dev.base.txt",
        "rules.txt",
        "pack/x.md",
        "README.md",
        "gold/.git/x",
        "~$a.docx",
    ]
    files = write_files(tmp_path, dict.fromkeys(skipped + used, ()))
    assert files.list_skipped_files() == [f"data/tibetan/{name}" for name in skipped]


@pytest.mark.parametrize(
    "base",
    [
        {"base.txt": ["ཀ་ག་ །", "ཀ་ ཁ་ །"]},
        {"base.py": ["def segment(text):", "    return text.replace('ཁ', ' ཁ')"]},
    ],
    ids=["file", "function"],
)
def test_base_output_is_matched_to_the_gold(tmp_path, base):
    files = write_files(tmp_path, {"train.txt": ["ཀ་ཁ་ །"], "dev.txt": ["ཀ་ ག་ །"], **base})
    assert list(load_base_output(files, load_gold(files)).values()) == [["ཀ་", "ཁ་", "།"], ["ཀ་ག་", "།"]]


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ({"base.txt": ["ཀ་ ཁ་ །"]}, r"lacks 1 dev lines, first at data/tibetan/dev\.txt, row 1"),
        ({"base.py": ["x = 1"]}, "must define a function segment"),
        ({"base.py": ["segment = int"]}, r"failed on data/tibetan/train\.txt, row 1: ValueError"),
    ],
)
def test_an_unusable_base_is_refused(tmp_path, base, message):
    files = write_files(tmp_path, {"train.txt": ["ཀ་ཁ་ །"], "dev.txt": ["ཀ་ ག་ །"], **base})
    with pytest.raises(StudyError, match=message):
        load_base_output(files, load_gold(files))
