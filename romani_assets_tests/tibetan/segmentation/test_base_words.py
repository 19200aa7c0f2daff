import pytest

from romani_assets.errors import StudyError
from romani_assets.tibetan.explain import find_corrections
from romani_assets.tibetan.scoring import compute_f1
from romani_assets.tibetan.script import SYLLABLE, split_chunks
from romani_assets.tibetan.segmentation.base_words import find_word_starts, join_words
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets.tibetan.training import train_model
from romani_assets_tests.tibetan.support import PACK, read_demo


def split_into_syllables(line):
    return [word for chunk in split_chunks(line.text) for word in SYLLABLE.findall(chunk) or [chunk]]


@pytest.fixture(scope="module")
def segmenter():
    lines = read_demo("train")
    return Segmenter(train_model(lines, PACK, base_words=[None, *map(split_into_syllables, lines[1:])]))


def test_rules_correct_a_syllable_segmenter(segmenter):
    dev = read_demo("dev")
    gold, base = [line.words for line in dev], list(map(split_into_syllables, dev))
    assert compute_f1(gold, base) < 60
    assert compute_f1(gold, map(segmenter.correct_words, base)) > 97


def test_each_correction_names_its_rule(segmenter):
    words = ["ཁང་", "པར་", "སོང་།", "ab", "cd"]
    assert segmenter.correct_words(words) == ["ཁང་པ", "ར་", "སོང་", "།", "ab", "cd"]
    (change,) = find_corrections(segmenter, words)
    assert (change.before, change.after) == (["ཁང", "པར"], ["ཁང་པ", "ར"])
    assert change.causes[0].startswith(("rule ", ".DICT entry"))
    assert segmenter.correct_words([]) == []


def test_words_with_no_tsek_between_them_stay_separate_syllables():
    assert join_words(["ཤོག", "ང་", "པ", "ར་", "།", "།"]) == "ཤོག ང་པར་། །"


def test_a_boundary_inside_a_syllable_counts_only_before_a_particle():
    assert list(find_word_starts("ཡོད་པར་། ཀ", ["ཡོ", "ད", "་པ", "ར་། ཀ"])) == [[0, 4, 5], [0]]


def test_errors_name_their_cause(model):
    with pytest.raises(StudyError, match="no rules for a base segmenter"):
        Segmenter(model).correct_words(["ཀ་"])
    with pytest.raises(StudyError, match=r"changed the text of train.txt, row \d"):
        train_model(read_demo("train")[:1], PACK, base_words=[["ཀ་"]])
