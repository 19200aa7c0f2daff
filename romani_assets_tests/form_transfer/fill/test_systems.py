import pickle

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from romani_assets.form_transfer.fill.baselines import MajorityVote, NearestVarietyCopy
from romani_assets.form_transfer.fill.explanations import explain_predictions
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.fill.patterns import find_correspondence_patterns
from romani_assets.form_transfer.fill.running import FILL_SYSTEMS, list_gaps, predict_cells
from romani_assets.form_transfer.fill.suspects import find_suspect_forms
from romani_assets_tests.form_transfer.fill.synthetic import build_cell, build_forms, build_row
from romani_assets_tests.form_transfer.systems.transducer.synthetic import generate_words

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WORDS = generate_words(120)
TRAIN, HELD_OUT = build_forms(WORDS), build_forms(generate_words(40, seed=9))


def fit_model(forms, system_class=MultiSource):
    system = system_class()
    system.fit(forms)
    return system


def predict_form(system, target, **forms):
    return system.nbest(build_row(**forms), build_cell(target), 1)[0][0][0]


@pytest.fixture(scope="module")
def model():
    return fit_model(TRAIN)


def test_held_out_cells_are_predicted_with_high_confidence(model):
    predictions = predict_cells(model, HELD_OUT, HELD_OUT)
    assert (predictions["prediction"] == HELD_OUT["form"]).mean() > 0.95
    assert predictions["confidence"].mean() > 0.85


def test_sources_are_combined(model):
    assert predict_form(model, "D", B="barapora", C="palapora") == "vałapora"


def test_non_cognate_source_and_synonym_are_ignored(model):
    assert predict_form(model, "D", A="nisusinu,lomebi", B="romebi", C="lomepi") == "łomevi"
    assert predict_form(model, "D", A="lomebi", B="nisusinu", C="lomepi") == "łomevi"


def test_target_cell_is_never_a_source(model):
    assert predict_form(model, "D", A="lomebi", D="xyz") == "łomevi"
    assert model.nbest(build_row(D="xyz"), build_cell("D"), 1) == [[]]


def test_unseen_segments_and_samples_are_copied(model):
    assert predict_form(model, "D", B="ʒora", C="ʒola", Z="ʒola") == "ʒoła"
    assert model.nbest(build_row(A="ma", B="mo", C="mo"), build_cell("Z"), 1) == [[("mo", 0.0)]]
    assert predict_form(model, "D", A="ma" * 100) == "ma" * 100


def test_rows_are_predicted_independently(model):
    row = HELD_OUT[4:8]
    together = predict_cells(model, HELD_OUT, HELD_OUT)[4:8]
    pd.testing.assert_frame_equal(predict_cells(model, row, row), together, rtol=1e-3)


def test_result_is_independent_of_row_order_and_survives_pickling(model):
    other = pickle.loads(pickle.dumps(fit_model(TRAIN.sample(frac=1, random_state=0))))
    expected = predict_cells(model, HELD_OUT, HELD_OUT)
    pd.testing.assert_frame_equal(predict_cells(other, HELD_OUT[::-1], HELD_OUT), expected, rtol=1e-3)


def test_confidence_follows_the_frequency_of_an_unpredictable_outcome():
    def build_variable_forms(words):
        forms = build_forms(words, "BC")
        targets = forms[forms["sample_id"] == "C"].assign(sample_id="E")
        endings = ["hhhj"[index % 4] for index in range(len(targets))]
        return pd.concat([forms, targets.assign(form=targets["form"] + endings)], ignore_index=True)

    held_out = build_variable_forms(generate_words(60, seed=9))
    model = fit_model(build_variable_forms(generate_words(300)))
    rankings = model.nbest(held_out, held_out[held_out["sample_id"] == "E"], 2)
    shares = pd.DataFrame([{form[-1]: value for form, value in ranking} for ranking in rankings]).mean()
    assert (shares["h"], shares["j"]) == pytest.approx((0.75, 0.25), abs=0.1)


def test_explanation_names_cognate_sources_and_supported_changes(model):
    sources = build_row(B="nisusinu", C="lomi")
    [explanation] = explain_predictions(model, sources, build_cell("D").assign(prediction="łomi")).to_dict(
        "records"
    )
    assert explanation["sources"] == ["C: lomi"]
    assert explanation["correspondences"] == [f"l → ł ({sum('l' in word for word in set(WORDS))} items)"]


def test_patterns_separate_merged_sounds(model):
    patterns = find_correspondence_patterns(model)
    support = {"".join(rows["segment"]): rows["n_items"].iloc[0] for _, rows in patterns.groupby("pattern")}
    for segments, sound in (("lrlł", "l"), ("bbpv", "b"), ("pppp", "p")):
        assert support[segments] == sum(sound in word for word in set(WORDS))
    assert all("ł" in form for form in patterns[patterns["segment"] == "ł"]["examples"].iloc[0])


def test_planted_error_is_the_top_suspect():
    forms = pd.concat([TRAIN, build_row(A="mani", B="mani", C="mnai", D="mani")]).assign(form_index=0)
    suspects = find_suspect_forms(fit_model(forms), forms)
    assert suspects.iloc[0].tolist()[:4] == ["C", "item", 0, "mani"]


def test_majority_vote_breaks_ties_by_distance():
    assert predict_form(MajorityVote(), "D", A="b", B="b", C="a", D="a", E="c") == "b"
    assert predict_form(MajorityVote(), "D", A="aaaa", B="kalo", C="kali", E="galo") == "kalo"


def test_nearest_variety_copy_falls_back_to_the_next_nearest():
    system = fit_model(build_row(A="kalo", B="kalu", C="galu", D="xyz"), NearestVarietyCopy)
    assert predict_form(system, "A", B="b", C="c", D="c") == "b"
    assert predict_form(system, "A", C="c", D="d") == "c"


def test_gaps_are_the_missing_cells():
    assert list_gaps(TRAIN.drop(index=1)).to_dict("records") == [
        {"item_id": WORDS[0], "slot": "UNK", "sample_id": "B"}
    ]


RECORDS = st.tuples(
    st.sampled_from("ABC"),
    st.sampled_from("123"),
    st.sampled_from(["UNK", "1SG"]),
    st.text("abé\0\U00010330 ", max_size=5),
)
FORMS = st.lists(RECORDS, max_size=12).map(lambda records: pd.DataFrame(records, columns=TRAIN.columns))


@pytest.mark.parametrize("system_class", FILL_SYSTEMS.values())
@settings(max_examples=15, deadline=None)
@given(train=FORMS, sources=FORMS)
def test_any_table_gives_distinct_forms_in_descending_confidence(system_class, train, sources):
    system = fit_model(train, system_class)
    for ranking in system.nbest(sources, sources, 4):
        confidences = [confidence for _, confidence in ranking]
        assert len(dict(ranking)) == len(ranking) <= 4 and all(dict(ranking))
        assert confidences == sorted(confidences, reverse=True) and sum(confidences) <= 1.0001
    if system_class is MultiSource:
        explain_predictions(system, sources, predict_cells(system, sources, sources))
        assert (find_correspondence_patterns(system)["n_items"] >= 2).all()
        assert find_suspect_forms(system, train.assign(form_index=0))["score"].is_monotonic_decreasing
