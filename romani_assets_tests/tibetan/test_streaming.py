import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.errors import InputError, StudyError
from romani_assets.tibetan import streaming
from romani_assets.tibetan.formatting import Block, Formatter
from romani_assets.tibetan.gold.reader import parse_gold
from romani_assets.tibetan.segmentation.pack import Pack
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets.tibetan.training import train_model

GOLD = "མི/NOUN ས་/ADP ཁང་པ་/NOUN མཐོང་/VERB །/PUNCT\nཁང་པ/NOUN ར་/ADP སོང་/v.past །/PUNCT\n"
TEXT = "མིས་ཁང་པ་མཐོང་།\r\n\n ཁང་པར་སོང་།"


@pytest.fixture(scope="module")
def segmenter():
    lines = parse_gold(GOLD * 10, "gold.txt")
    return Segmenter(
        train_model(lines, Pack(), base_words=[line.text.replace("་", "་ ").split() for line in lines])
    )


def format_text(formatter, text):
    return "".join(map(formatter.format_block, streaming.read_blocks(io.BytesIO(text.encode()), "a.txt")))


def test_text_output_keeps_the_line_endings(segmenter):
    assert format_text(Formatter(segmenter), TEXT) == "མི ས་ ཁང་པ་ མཐོང་ །\r\n\n ཁང་པ ར་ སོང་ །"
    assert format_text(Formatter(segmenter, with_tags=True), TEXT) == GOLD.strip().replace("\n", "\r\n\n")


def test_tagging_segmented_text_gives_one_item_per_input_item(segmenter):
    formatter = Formatter(segmenter, with_tags=True, is_segmented=True)
    assert format_text(formatter, "།མི  ས་ མཐོང་། །") == "།མི/NOUN ས་/ADP མཐོང་།/VERB །/PUNCT"


@pytest.mark.parametrize(("text", "span"), [("མིས་ ཁང་ པ་ མཐོང་།", (5, 11)), ("མིས ཁང པ མཐོང།", (4, 8))])
def test_a_base_segmentation_is_corrected_with_or_without_its_tseks(segmenter, text, span):
    assert format_text(Formatter(segmenter, is_segmented=True), text) == "མི ས་ ཁང་པ་ མཐོང་ །"
    word = json.loads(format_text(Formatter(segmenter, "jsonl", is_segmented=True), text))["words"][2]
    assert word == {"text": "ཁང་པ་", "start": span[0], "end": span[1]}


def test_conllu_output_reads_back_as_the_gold(segmenter):
    output = format_text(Formatter(segmenter, "conllu", with_tags=True), TEXT)
    assert output.startswith("# sent_id = a.txt:1:0\n# text = མིས་ཁང་པ་མཐོང་།\n1\tམི\t")
    assert "\t_\tv.past\t_\t_\t_\t_\tSpaceAfter=No\n" in output
    actual, expected = parse_gold(output, "a.conllu"), parse_gold(GOLD, "a.txt")
    assert [(line.words, line.tags) for line in actual] == [(line.words, line.tags) for line in expected]


@given(
    st.lists(st.sampled_from(["མིས་", "ཁང་པར་", "།", " ", "\n", "\r\n", "a😀", "\u200b", "༡"])).map("".join)
)
def test_json_offsets_locate_every_word_in_the_input(segmenter, text):
    output = format_text(Formatter(segmenter, "jsonl", with_tags=True), text)
    words = [
        (record, word) for record in map(json.loads, output.split("\n")[:-1]) for word in record["words"]
    ]
    assert "".join(word["text"] for _, word in words) == "".join(text.split())
    for record, word in words:
        assert text[record["offset"] :][word["start"] : word["end"]] == word["text"]
        assert record["row"] == text.count("\n", 0, record["offset"]) + 1
        assert word["pos"]


def test_a_very_long_line_is_segmented_in_parts(segmenter, monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 40)
    text = "ཁང་པར་སོང་།" * 30 + "\n"
    assert format_text(Formatter(segmenter), text) == segmenter.segment(text)


def test_worker_processes_keep_the_order(segmenter, monkeypatch):
    monkeypatch.setattr(streaming, "PARALLEL_THRESHOLD", 10)
    blocks = [Block(f"{number}མིས་\n", "a.txt") for number in range(30)]
    outputs = [output for _, output in streaming.format_blocks(Formatter(segmenter), blocks, jobs=2)]
    assert outputs == [f"{number} མི ས་\n" for number in range(30)]


def test_invalid_utf8_is_reported_with_its_row():
    with pytest.raises(InputError, match=r"a\.txt, row 2: is not UTF-8"):
        list(streaming.read_blocks(io.BytesIO(b"a\n\xe9\n"), "a.txt"))


def test_a_directory_is_mirrored_without_its_unreadable_files(segmenter, tmp_path):
    contents = {"a.txt": "མིས་".encode("utf-16"), "b.txt": b"ok\n\xe9", "c/empty.txt": b"", "d.pdf": b""}
    for name, content in (contents | {"out/old.txt": b""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    inputs = streaming.find_inputs([tmp_path], tmp_path / "out")
    outputs = streaming.map_outputs(inputs, tmp_path / "out", ".txt", tmp_path / "gold")
    [problem] = streaming.write_files(Formatter(segmenter), outputs, jobs=1)
    assert problem.file == str(tmp_path / "b.txt")
    written = {path.name: path.read_text("utf-8") for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert written == {"a.txt": "མི ས་", "empty.txt": "", "old.txt": ""}


def test_a_file_that_cannot_be_opened_does_not_stop_the_others(segmenter, tmp_path):
    (tmp_path / "b.txt").write_text("མིས་", encoding="utf-8")
    outputs = {tmp_path: tmp_path / "a.out", tmp_path / "b.txt": tmp_path / "b.out"}
    [problem] = streaming.write_files(Formatter(segmenter), outputs, jobs=1)
    assert (problem.file, problem.message[:14]) == (str(tmp_path), "cannot be read")
    assert [path.read_text("utf-8") for path in tmp_path.glob("*.out")] == ["མི ས་"]


@pytest.mark.parametrize(
    ("inputs", "output"), [(["x"], "x"), (["x/train.txt", "y/train.txt"], "out"), (["x"], "gold")]
)
def test_an_output_never_overwrites_an_input_another_output_or_gold(tmp_path, inputs, output):
    for name in ("x", "y", "gold"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "train.txt").touch()
    files = streaming.find_inputs([tmp_path / name for name in inputs], tmp_path / output)
    with pytest.raises(StudyError, match="would overwrite"):
        streaming.map_outputs(files, tmp_path / output, ".txt", tmp_path / "gold")
