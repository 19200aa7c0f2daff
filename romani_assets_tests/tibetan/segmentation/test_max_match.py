"""Reading packs, and comparing our max-match with stock botok's."""

import pytest
from hypothesis import given, settings

from romani_assets.errors import InputError
from romani_assets.tibetan.script import split_at
from romani_assets.tibetan.segmentation.pack import Pack, read_pack
from romani_assets.tibetan.segmentation.pack_rules import parse_pack_rules
from romani_assets.tibetan.segmentation.stock_botok import load_botok, tokenize_terminated, tokenize_words
from romani_assets.tibetan.segmentation.word_lists import read_word_lists
from romani_assets_tests.tibetan.support import PACK, clauses


@pytest.fixture(scope="module")
def botok():
    return load_botok(PACK)


@settings(max_examples=300)
@given(clauses)
def test_match_gives_the_tokens_of_botok(botok, untrained, clause):
    actual, expected = untrained.pack_lexicon.match(clause), botok.tokenize(clause + "།")[:-1]
    assert split_at(clause, actual.starts) == [token.text for token in expected]
    assert [word.rstrip("་") for word in actual.words] == [
        token.text_cleaned.rstrip("་") for token in expected
    ]
    for pos, token in zip(actual.pos, expected, strict=True):
        assert pos in ("several", "none" if token.pos in ("", "NO_POS", "NON_WORD") else token.pos)


@pytest.mark.parametrize(("line", "words"), [("།པ་", ["།", "པ་"]), ("རིན་པོ", ["རིན་པོ"])])
def test_terminating_a_line_avoids_crashes_and_truncation(botok, line, words):
    assert (tokenize_words(botok, line), tokenize_terminated(botok, line)) == (None, words)


def test_an_edited_pack_is_never_stale_downloaded_or_written_to(tmp_path, monkeypatch):
    monkeypatch.setattr("requests.get", lambda *_, **__: pytest.fail("botok made a network request"))
    words = tmp_path / "pack" / "dictionary" / "words" / "words.tsv"
    words.parent.mkdir(parents=True)
    for entry, expected in (("ཀ་ཁ", ["ཀ་ཁ་", "ག"]), ("ཁ་ག", ["ཀ་", "ཁ་ག"])):
        words.write_text(f"{entry}\tNOUN\r\n", encoding="utf-16")
        assert tokenize_terminated(load_botok(read_pack(tmp_path / "pack", "pack")), "ཀ་ཁ་ག") == expected
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [words]


def test_removals_in_the_pack_apply_to_inflected_forms():
    lists = read_word_lists(Pack(PACK.files | {"adjustments/remove/no.tsv": "ཁང་པ\n"}))
    assert {"ཁང་པ", "ཁང་པའི"} <= lists.banned_forms - lists.lexicon.forms.keys()


def test_a_comma_separated_word_list_gives_the_parts_of_speech_of_botok():
    pack, clause = Pack({"dictionary/words/a.tsv": "ཁང་པ,NOUN\nསོང,VERB,,,3\n"}), "ཁང་པར་སོང་"
    expected = [token.pos for token in load_botok(pack).tokenize(clause)]
    assert read_word_lists(pack).lexicon.match(clause).pos == expected == ["NOUN", "PART", "VERB"]


def test_every_problem_of_a_pack_is_reported(tmp_path):
    Pack({"dictionary/words/a.tsv": "ཀ\nཁ\tNOUN\t\t\tmany\n", "dictionary/wrods/b.tsv": ""}).write(tmp_path)
    with pytest.raises(InputError, match=r"(?s)no directory named wrods.*a.tsv, row 2"):
        read_pack(tmp_path, "pack")
    rules = [
        '["ཀ་"] ["ཁ་"]\t1\t+\t[]',
        '["ཀ་"]\t1\t+\t[]',
        '["("]\t1\t=\t[]',
        '[freq="1"]\t1\t=\t[]',
        "[ 1 + []",
    ]
    with pytest.raises(InputError) as error:
        parse_pack_rules(Pack({"adjustments/rules/a.tsv": "\n".join(rules)}))
    assert [problem.row for problem in error.value.problems] == [2, 3, 4, 5]
