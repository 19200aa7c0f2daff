import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.form_transfer.systems.base import Example, Query
from romani_assets.form_transfer.systems.baselines import SourceFormLookup
from romani_assets.form_transfer.systems.character_rewrite import CharacterRewritePair
from romani_assets.form_transfer.systems.source_blind import SourceBlind, find_median_string
from romani_assets.form_transfer.systems.suffix_rule import SuffixRuleWithBackoff


def parse_examples(text, source="A", target="B", slot="UNK"):
    return [
        Example(source, target, slot, *pair.split(">"), group) for group, pair in enumerate(text.split(","))
    ]


def predict_form(system, examples, form, source="A", target="B", slot="UNK"):
    system.fit(examples)
    return system.predict([Query(source, target, slot, form)])[0]


@pytest.mark.parametrize(
    ("training", "expected"),
    [("x>b,x>b,x>a", "b"), ("x>b,x>a", "a"), ("x>a,x>x", "x"), ("y>a", "x")],
)
def test_lookup_takes_the_most_common_then_unchanged_then_the_first(training, expected):
    assert predict_form(SourceFormLookup(), parse_examples(training), "x") == expected


def test_lookup_is_by_direction_and_slot():
    system = SourceFormLookup()
    system.fit(parse_examples("x>y", slot="1SG"))
    queries = [Query("A", "B", "1SG", "x"), Query("B", "A", "1SG", "x"), Query("A", "B", "2SG", "x")]
    assert [system.covers(query) for query in queries] == [True, False, False]


@pytest.mark.parametrize(
    ("training", "form", "expected"),
    [
        ("me kerav>mi kerau,me sovav>mi sovau", "me bešav", "me bešau"),
        ("kerav>kerau", "bešav", "bešav"),
        ("kerav>kerau,sovav>sovau,dav>dav,lav>lav", "bešav", "bešav"),
        ("kerav>kerau,sovav>sovau,dav>dau,mošav>mošam,pušav>pušam", "bešav", "bešam"),
    ],
)
def test_suffix_rule(training, form, expected):
    assert predict_form(SuffixRuleWithBackoff({}), parse_examples(training), form) == expected


def test_suffix_rule_takes_the_first_context_that_has_any_rule():
    examples = parse_examples("kerav>kerau,sovav>sovau", slot="1SG") + parse_examples(
        "mošav>mošam,pušav>pušam,rišav>rišam", slot="2SG"
    )
    assert predict_form(SuffixRuleWithBackoff({}), examples, "bešav", slot="1SG") == "bešau"
    assert predict_form(SuffixRuleWithBackoff({}), examples, "bešav", slot="3SG") == "bešam"


def test_suffix_rule_backs_off_to_varieties_before_the_target_sample():
    examples = parse_examples("kerav>kerau,sovav>sovau", "B", "A") + parse_examples(
        "dav>dam,lav>lam,xav>xam", "C", "B"
    )
    assert predict_form(SuffixRuleWithBackoff({"A": "v", "B": "v"}), examples, "bešav") == "bešau"
    assert predict_form(SuffixRuleWithBackoff({}), examples, "bešav") == "bešam"


@pytest.mark.parametrize(
    ("training", "form", "expected"),
    [
        ("xa>ha,xo>ho,xu>hu", "xixi", "hixi"),
        ("xa>ha,xo>ho", "xi", "xi"),
        ("xa>ha,xo>ho,xu>hu,xe>xe,xex>xex,xy>xy", "xi", "hi"),
        ("xa>ha,xo>ho,xu>hu,xe>xe,xex>xex,xy>xy,xz>xz", "xi", "xi"),
        ("pa>pha,po>pho,pu>phu", "pi", "pi"),
        ("1a>xa,1b>xb,1c>xc,1d>xd,2a>ya,2b>yb,2c>yc,3a>za,3b>zb,3c>zc", "321", "3yx"),
        ("a b>ab,c d>cd,e f>ef", "g h", "g h"),
    ],
)
def test_character_rewrite(training, form, expected):
    assert predict_form(CharacterRewritePair(), parse_examples(training), form) == expected


def test_source_blind_predicts_one_constant_per_direction_and_slot():
    examples = parse_examples("a>xav,b>yav,c>zav,d>av", slot="1SG") + parse_examples("a>el,b>el", slot="3SG")
    assert {predict_form(SourceBlind(), examples, form, slot="1SG") for form in ("a", "other")} == {"av"}
    assert predict_form(SourceBlind(), examples, "a", slot="3SG") == "el"
    assert predict_form(SourceBlind(), examples, "a", slot="2PL") == "av"
    assert predict_form(SourceBlind(), examples, "a", source="C") == ""


def test_median_string_need_not_be_a_reference():
    assert find_median_string({"xbc": 1, "ayc": 1, "abz": 1}) == "abc"
    assert find_median_string({f"{chr(0x4E00 + index)}bc": 1 for index in range(3000)})[-2:] == "bc"


WORDS = st.text("abc ", min_size=1, max_size=4)
EXAMPLES = st.builds(
    Example, st.sampled_from("AB"), st.just("C"), st.sampled_from(["1SG", "UNK"]), WORDS, WORDS, st.just(0)
)


@pytest.mark.parametrize(
    "create_system", [SourceBlind, SourceFormLookup, CharacterRewritePair, lambda: SuffixRuleWithBackoff({})]
)
@given(examples=st.lists(EXAMPLES, max_size=40), random=st.randoms())
def test_row_order_never_matters(create_system, examples, random):
    first, second = create_system(), create_system()
    first.fit(examples)
    second.fit(random.sample(examples, len(examples)))
    queries = [Query(*example[:4]) for example in examples]
    assert first.predict(queries) == second.predict(queries)
