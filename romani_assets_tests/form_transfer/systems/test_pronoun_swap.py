from romani_assets.form_transfer.systems.base import Example, Query
from romani_assets.form_transfer.systems.pronoun_swap import PronounSwap


def predict_form(rows, form, slot="3SG", direction=("A", "B")):
    system = PronounSwap()
    system.fit(
        [Example("A", "B", slot, source, target, group) for group, (source, target) in enumerate(rows)]
    )
    return system.predict([Query(*direction, slot, form)])[0]


ROWS = [("vov kerel", "ov kərəl"), ("vov del", "ov dəl"), ("vov xal", "jov xal"), ("vo/voj lel", "(v)oj ləl")]


def test_only_the_pronoun_changes():
    assert predict_form(ROWS, "vov bešel tele") == "ov bešel tele"


def test_each_known_pronoun_has_its_own_mapping_and_an_unseen_one_backs_off_to_the_slot():
    assert predict_form(ROWS, "vo/voj bešel") == "(v)oj bešel"
    assert predict_form(ROWS, "vou bešel") == "ov bešel"


def test_a_tie_goes_to_no_change_then_to_the_alphabetically_first():
    assert predict_form([("vo del", "ov del"), ("vo xal", "vo xal")], "vo lel") == "vo lel"
    assert predict_form([("vo del", "ov del"), ("vo xal", "jov xal")], "vo lel") == "jov lel"


def test_a_pronoun_that_one_sample_leaves_out_is_dropped_or_supplied():
    rows = [("vov kerel", "kerel"), ("vov del", "del")]
    assert predict_form(rows, "vov xal") == "xal"
    assert predict_form([row[::-1] for row in rows], "xal") == "vov xal"


def test_a_first_word_that_never_recurs_is_no_pronoun():
    rows = [(f"{verb} pes", f"{verb}a pe") for verb in ("kerel", "del", "xal", "lel")]
    assert predict_form(rows, "bešel pes") == "bešel pes"


def test_everything_else_is_copied():
    assert predict_form(ROWS, "vov kerel", slot="UNK") == "vov kerel"
    assert predict_form(ROWS, "vov kerel", direction=("C", "D")) == "vov kerel"
    assert predict_form(ROWS, "vov") == "vov"
    assert predict_form([], "vov kerel") == "vov kerel"
