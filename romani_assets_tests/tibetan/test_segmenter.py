import pickle
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from romani_assets.tibetan.explain import find_changes
from romani_assets.tibetan.segmentation.pack import Pack
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets.tibetan.training import train_model
from romani_assets_tests.tibetan.support import FRAGMENTS, PACK, add_rules, list_rules, read_demo

texts = st.lists(
    st.sampled_from([*FRAGMENTS, " ", "\n", "\r\n", "།", "ༀ", "༡", "ab"])
    | st.characters(min_codepoint=0x0F00, max_codepoint=0x0FFF)
    | st.characters(codec="utf-8"),
    max_size=12,
).map("".join)


@pytest.fixture(scope="module")
def segmenter():
    """The pack's rules send every line through botok, and crash it on some."""
    rules = ['[chunk_type=".*"] ["ཧཱུྃ་"]\t1\t+\t[]', '["ཨཿ་"]\t1-9\t::\t[] []', '[pos="X"]\t1-1\t:\t[] []']
    return Segmenter(
        train_model(read_demo("train"), Pack(PACK.files | {"adjustments/rules/a.tsv": "\n".join(rules)}))
    )


@pytest.fixture(scope="module")
def any_segmenter(any_model):
    return Segmenter(add_rules(any_model, "join ཁང་པ ར་", "split ལ ས་", "word ལ་ལ"))


@pytest.mark.parametrize(
    ("text", "segmented"),
    [
        ("།པ་", "། པ་"),
        ("", ""),
        ("  \r\n\n", "  \r\n\n"),
        ("ཁང་\nཔ་ ཁང་པར་", "ཁང་\nཔ་ ཁང་པ ར་"),
        ("It's 3.5%ཁང་པ་༡༢།།\tཡོད", "It's 3.5% ཁང་པ་ ༡༢ །།\tཡོད"),
        ("ཁང༌\u200bཔ་་ཡོད", "ཁང༌\u200bཔ་་ ཡོད"),
        ("སི\u0f51\u0fa2ི།", "སི\u0f51\u0fa2ི །"),
    ],
)
def test_unusual_text(any_model, text, segmented):
    assert Segmenter(any_model).segment(text) == segmented


@settings(max_examples=100)
@given(texts)
def test_only_spaces_are_added_and_tokens_cover_the_text(any_segmenter, segmenter, text):
    for candidate in (any_segmenter, segmenter):
        assert re.fullmatch(" ?".join(map(re.escape, text)), candidate.segment(text))
        assert candidate.segment(text).split() == candidate.words(text)
        tokens = candidate.tokens(text)
        assert "".join(token.text for token in tokens) == text
        assert all(
            text[token.start : token.start + token.len] == token.text and repr(token) for token in tokens
        )
        assert all(token.pos and "\n" not in token.text.strip() for token in tokens)


def test_tokens_have_a_pos_and_the_lemmas_of_the_pack(segmenter):
    tokens = segmenter.tokens("ཁང་པར་ མི་སྙིང་རྗེ་མེད་ཕྱིར་སོང་། 12")
    assert [(token.text, token.text_cleaned, token.chunk_type) for token in tokens] == [
        ("ཁང་པ", "ཁང་པ", "TEXT"),
        ("ར་ ", "ར་", "TEXT"),
        ("མི་", "མི་", "TEXT"),
        ("སྙིང་རྗེ་མེད་", "སྙིང་རྗེ་མེད་", "TEXT"),
        ("ཕྱི", "ཕྱི", "TEXT"),
        ("ར་", "ར་", "TEXT"),
        ("སོང་", "སོང་", "TEXT"),
        ("། ", "", "PUNCT"),
        ("12", "", "LATIN"),
    ]
    assert [(tokens[index].pos, tokens[index].lemma) for index in (0, 4, 5, 6, 7, 8)] == [
        ("NOUN", "ཁང་པ་"),
        ("X", "ཕྱི་"),
        ("PART", ""),
        ("VERB", "སོང་"),
        ("PUNCT", ""),
        ("NUM", ""),
    ]


def test_lemmas_restore_the_a_chung_of_a_host():
    pack = Pack({"dictionary/words/a.tsv": "དག\tDET\nདགའ\tVERB\nབྱས\tVERB\tབྱེད\n"})
    lemmas = Segmenter(train_model([], pack)).get_lemmas(["དག", "འོ་", "བྱས་", "ཀ་", "དག", "།"])
    assert lemmas == ["དགའ་", "", "བྱེད་", "", "དག་", ""]


def test_each_change_names_its_cause(model):
    changes = find_changes(Segmenter(model), "ཚོང་པ་ཕྱིར་ཐོན།མེ་ཏོག་ཡོད།ཁྲག་ཅན་ཡོད།")
    assert [(change.before, change.after) for change in changes] == [
        (["ཕྱིར"], ["ཕྱི", "ར"]),
        (["མེ", "ཏོག"], ["མེ་ཏོག"]),
        (["ཁྲག", "ཅན"], ["ཁྲག་ཅན"]),
    ]
    assert [change.causes[0].split()[:2] for change in changes[:2]] == [[".DICT", "entry"], ["added", "word"]]
    number = int(re.match(r"rule (\d+), .*\(support \d+, as in .*\[", changes[2].causes[0])[1])
    assert list_rules(model)[number - 1].label == "C"


def test_every_change_on_dev_has_a_learned_cause(any_model):
    segmenter = Segmenter(any_model)
    causes = [
        cause
        for line in read_demo("dev")
        for change in find_changes(segmenter, line.text)
        for cause in change.causes
    ]
    assert len(causes) > 50
    assert all(
        cause.startswith(("rule", ".DICT", "added", "removed", "word list entry", "unlisted word"))
        for cause in causes
    )


def test_a_used_segmenter_can_be_pickled(any_segmenter, tagged_model):
    text = "ཁང་པར་མི་སོང་།"
    for original in (any_segmenter, Segmenter(tagged_model)):
        expected = [(token.text, token.pos) for token in original.tokens(text)]
        assert [
            (token.text, token.pos) for token in pickle.loads(pickle.dumps(original)).tokens(text)
        ] == expected


def test_segmenting_imports_no_heavy_library():
    program = "import sys, romani_assets.tibetan.explain; "
    program += "print({'botok', 'dagster', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
