from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from romani_assets.neural.augmentation import EpochSampler
from romani_assets.neural.specs import Fit, Row
from romani_assets_tests.neural.support import SETTINGS

STEMS = ["putar", "dikar", "merov", "tasav", "varin", "dorim", "kamot", "limar", "sovin", "rodam"]
VERBS = [Row("A", "B", "1PL", f"amen {stem}as", f"ame {stem}ah") for stem in STEMS]
FORMS = st.text("abč ə́", min_size=1, max_size=9)


def create_sampler(rows, augmentation=1.0, seed=1, item_ids=()):
    hyperparameters = replace(SETTINGS, augmentation=augmentation)
    return EpochSampler(Fit("fit", seed, hyperparameters, rows, [], len, Path(), None, item_ids))


def sample_epochs(sampler, epoch_count=40):
    return [row for epoch in range(1, epoch_count + 1) for row in sampler.sample_rows(epoch)]


def test_without_augmentation_an_epoch_has_the_training_rows():
    assert create_sampler(VERBS, 0.0, item_ids="aaaaaaaaab").sample_rows(3) == VERBS


def test_a_synthetic_row_keeps_the_pronoun_and_the_change_and_has_a_new_stem():
    rows = sample_epochs(create_sampler(VERBS))
    stems = [row.source_form.removeprefix("amen ").removesuffix("as") for row in rows]
    assert rows == [Row("A", "B", "1PL", f"amen {stem}as", f"ame {stem}ah") for stem in stems]
    assert len(set(stems) - set(STEMS)) > 150


def test_the_rows_depend_only_on_the_seed_and_the_epoch():
    sampler = create_sampler(VERBS)
    second, first = sampler.sample_rows(2), sampler.sample_rows(1)
    assert create_sampler(VERBS).sample_rows(1) == first != second
    assert create_sampler(VERBS, seed=2).sample_rows(1) != first


def test_unrelated_forms_are_sampled_less_and_never_changed():
    unrelated = [Row("A", "B", "UNK", stem, "xyz") for stem in STEMS]
    rows = [row for row in sample_epochs(create_sampler(VERBS + unrelated)) if row.slot == "UNK"]
    assert set(rows) == set(unrelated)
    assert len(rows) / 800 == pytest.approx(0.15 / 1.15, abs=0.015)


def test_an_item_with_many_rows_gets_less_weight_per_row():
    rows = [*VERBS[:8], Row("A", "B", "UNK", "rat", "rat")]
    counts = Counter(row.slot for row in sample_epochs(create_sampler(rows, item_ids="aaaaaaaab")))
    assert counts["1PL"] / counts["UNK"] == pytest.approx(8**0.3, rel=0.1)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("AB"), FORMS, FORMS), min_size=1, max_size=12))
def test_synthetic_forms_use_only_the_letters_of_their_own_samples(triples):
    rows = [Row(sample, "C", "UNK", *forms) for sample, *forms in triples]
    sampled = create_sampler(rows).sample_rows(1)
    assert len(sampled) == len(rows)
    for row in sampled:
        for index in (3, 4):
            assert row[index]
            assert set(row[index]) <= {c for real in rows if real[:3] == row[:3] for c in real[index]}


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(FORMS, min_size=1, max_size=12))
def test_identical_forms_stay_identical(forms):
    rows = create_sampler([Row("A", "B", "UNK", form, form) for form in forms]).sample_rows(1)
    assert [row.source_form for row in rows] == [row.target_form for row in rows]
