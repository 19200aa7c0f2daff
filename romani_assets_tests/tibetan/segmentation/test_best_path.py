import re

import numpy as np
import pytest
from hypothesis import given

from romani_assets.tibetan.script import SYLLABLE, split_at
from romani_assets.tibetan.segmentation import lattice
from romani_assets.tibetan.segmentation.best_path import split_particle
from romani_assets.tibetan.segmentation.lexicon import normalize_word
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets_tests.tibetan.support import clauses, read_demo, remove_rules, score_model


@pytest.fixture(scope="module")
def matcher(best_path_model):
    return Segmenter(best_path_model).best_path


@pytest.mark.parametrize(
    ("syllable", "parts"),
    [("པར", ("པ", "ར")), ("མཁར", ("མཁའ", "ར")), ("མིའི", ("མི", "འི")), ("ལགས", ("", "")), ("ཡོད", ("", ""))],
)
def test_split_particle(syllable, parts):
    assert split_particle(syllable) == parts


def test_scores_alone_segment_the_demo(best_path_model):
    assert best_path_model.matcher_name == "best_path"
    assert score_model(remove_rules(best_path_model), read_demo("dev")) > 97


@given(clauses)
def test_explained_scores_sum_to_the_score_of_the_path(matcher, clause):
    tokens, explanations = matcher.match(clause), list(matcher.explain_path(clause))
    assert tokens.words == list(map(normalize_word, split_at(clause, tokens.starts)))
    assert {start for (start, _), _ in explanations} <= set(tokens.starts)
    total = sum(int(re.search(r"score ([+-]\d+)", text)[1]) for _, text in explanations)
    assert total == matcher._find_path(SYLLABLE.findall(clause))[0]


def test_lattice_weights_approach_the_frequency_of_each_path(monkeypatch):
    """Each sequence has one long edge and two short ones, and the long one is gold in 3 of 4."""
    monkeypatch.setattr(lattice, "L2_PENALTY", 0)
    monkeypatch.setattr(lattice, "BATCH_COUNT", 1)
    monkeypatch.setattr(lattice, "EPOCHS", 200)
    sequences, starts, ends = np.arange(8).repeat(3), np.tile([0, 0, 1], 8), np.tile([2, 1, 2], 8)
    is_long = ends - starts == 2
    items, is_gold = np.where(is_long, 1, 0)[:, None], is_long == (sequences % 4 > 0)
    edges = lattice.Edges(
        sequences, starts, ends, 3 * sequences + starts, 3 * sequences + ends, items, 0 * items, is_gold
    )
    assert lattice.fit_weights(edges, np.array([[0], [1]]), 2) == pytest.approx([0, np.log(3)], abs=0.01)
