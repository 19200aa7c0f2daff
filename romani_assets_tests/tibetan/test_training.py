import json

import pytest

from romani_assets.errors import StudyError
from romani_assets.tibetan.botok_export.compiler import export_model
from romani_assets.tibetan.corrections import apply_reviews
from romani_assets.tibetan.gold.reader import read_gold
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.segmentation.pack import Pack, read_pack
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets.tibetan.training import train_model
from romani_assets_tests.support import SHARED
from romani_assets_tests.tibetan.support import (
    PACK,
    TAGGED_ROWS,
    parse_rows,
    read_demo,
    remove_rules,
    score_model,
)


def test_word_lists_and_rules_each_improve_the_score(model, untrained):
    dev = read_demo("dev")
    assert (
        score_model(untrained, dev) + 20
        < score_model(remove_rules(model), dev)
        < score_model(model, dev)
        > 98
    )


def test_words_are_added_and_removed_by_their_counts():
    model = train_model(parse_rows(*["ལ་ ལ་ ཡོད །", "དཔའ་མཁ འི་ ཆོས་ སྐུ །"] * 3), PACK)
    assert model.added == {"དཔའ་མཁའ": (3, 0), "སྐུ": (3, 0)}
    assert model.removed["ལ་ལ"] == (0, 3)
    # The user's own word stays in the pack, and an initial tag splits it.
    assert "ཆོས་སྐུ" not in model.removed
    assert Segmenter(model).segment("ཆོས་སྐུ།") == "ཆོས་ སྐུ །"


def test_a_word_is_kept_if_another_word_shares_one_of_its_forms():
    pack = Pack({"dictionary/words/a.tsv": "ལྷག་པ\nལྷག་པར\n"})
    assert train_model(parse_rows(*["ལྷག་ པ ར་ །"] * 2, *["ལྷག་པ་ །"] * 9), pack).removed == {}


@pytest.mark.parametrize("pack", [PACK, Pack()], ids=["pack", "no pack"])
def test_training_is_deterministic_and_saving_is_lossless(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("romani_assets.tibetan.training.MIN_BEST_PATH_WORDS", 0)
    lines = [*read_demo("dev"), *parse_rows(*TAGGED_ROWS)]
    for name in "ab":
        model = train_model(lines, pack, base_words=[line.words for line in lines])
        model.save(tmp_path / f"{name}.json")
    assert Model.load(tmp_path / "a.json").scores == model.scores
    Model.load(tmp_path / "a.json").save(tmp_path / "c.json")
    assert len({(tmp_path / f"{name}.json").read_bytes() for name in "abc"}) == 1
    assert list(model.rule_sets) == ["max_match", "best_path", "base", "pos"]


def test_a_newer_model_is_rejected(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(StudyError, match="newer"):
        Model.load(tmp_path / "model.json")


def test_a_reviewed_line_is_reproduced_by_the_segmenter_and_the_export(any_model):
    (line,) = parse_rows("ཕུ་ཆོས་ཡོད་ ཁང་ པ་ །")
    train, original_rules = [*read_demo("train"), line], any_model.format_rule_files()
    reviewed, conflicts = apply_reviews(any_model, train, [line])
    assert conflicts == []
    for model in (reviewed, export_model(reviewed).model):
        assert tuple(Segmenter(model).words(line.text)) == line.words
    assert score_model(reviewed, train[:-1]) >= score_model(any_model, train[:-1])
    assert any_model.format_rule_files() == original_rules


@pytest.mark.skipif(not (SHARED / "studies").exists(), reason="the shared studies are absent")
def test_real_gold_with_a_third_of_train():
    directory = SHARED / "studies" / "tibetan-pos" / "data" / "tibetan"
    rows = (directory / "train.txt").read_text(encoding="utf-8").splitlines()
    train = parse_rows(*(row for index, row in enumerate(rows) if index // 200 % 3 == 0))
    pack = read_pack(SHARED / "studies" / "tibetan" / "data" / "tibetan" / "pack", "pack")
    model, dev = train_model(train, pack), read_gold(directory / "dev.txt", "dev")
    segmenter = Segmenter(model)
    assert score_model(model, dev) > 94.5
    assert score_model(export_model(model).model, dev) > 93.5
    assert segmenter.segment("ཁ་སང་དང་ཁ་སང་གི་སྔ་ལོ།").startswith("ཁ་སང་ དང་ ཁ་སང་ ")
    pairs = [pair for line in dev for pair in zip(line.tags, segmenter.tag_words(line.words), strict=True)]
    assert sum(expected == actual for expected, actual in pairs) / len(pairs) > 0.96
