from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.errors import InputError, StudyError
from romani_assets.tibetan.rdr.files import format_dictionary, format_rules, parse_dictionary, parse_rules
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import Classifier, Rule, Slot, walk_rules

RDR = """True : object.conclusion = "NN"
\tobject.tag == "VB" : object.conclusion = "VB"

\t\tobject.prevTag1 == "DT" : object.conclusion = "NN"
cc a comment
\t\t\tobject.nextWord1 == "" and object.word == "a : b and c" : object.conclusion = "X"
\t\tobject.word == "run" : object.conclusion = "never reached after DT"
"""

values = st.text(st.characters(exclude_characters='"\r\n'), max_size=6)
tests = st.tuples(st.builds(Slot, st.sampled_from(["word", "tag", "joinsLeft"]), st.integers(-2, 2)), values)


def build_rule_lists(exceptions):
    conditions = st.lists(tests, min_size=1, max_size=3).map(tuple)
    counts = st.integers(0, 10**6)
    rule = st.builds(
        Rule, conditions, values.filter(bool), counts, counts, st.sampled_from(["", "a [b]"]), exceptions
    )
    return st.lists(rule, max_size=3)


def describe_tree(tree):
    return [(len(path), *list(vars(path[-1]).values())[:-2]) for path in walk_rules(tree)]


def test_the_deepest_matching_rule_gives_the_label():
    classifier = Classifier(parse_rules(RDR.replace("\n", "\r\n"), "x.RDR"), ("word", "tag"), tuple)
    sequences = [("DT", "run"), ("DT", "a : b and c"), ("PR", "go")]
    labels = [classifier.classify([("the", tag), (word, "VB")])[0] for tag, word in sequences]
    assert labels == [["DT", "NN"], ["DT", "X"], ["PR", "VB"]]


@given(st.recursive(st.builds(list), build_rule_lists, max_leaves=6))
def test_any_tree_survives_a_round_trip(tree):
    assert describe_tree(parse_rules(format_rules(tree), "x.RDR")) == describe_tree(tree)


@given(st.integers(0, len(RDR)), st.integers(0, 5), st.text('\t\n" =:.cobject1', max_size=5))
def test_a_corrupted_file_parses_or_raises_input_error(index, length, inserted):
    with suppress(InputError):
        tree = parse_rules(RDR[:index] + inserted + RDR[index + length :], "x.RDR")
        assert describe_tree(parse_rules(format_rules(tree), "x.RDR")) == describe_tree(tree)


def test_problems_are_reported_by_row():
    text = RDR + '\t__import__("os").getcwd() : object.conclusion = "X"\n' + "\t" * 5 + RDR.splitlines()[1]
    with pytest.raises(InputError) as error:
        parse_rules(text, "x.RDR")
    assert [(problem.row, problem.message[:13]) for problem in error.value.problems] == [
        (8, "is not a rule"),
        (9, "is indented t"),
    ]


def test_a_quote_cannot_be_written():
    with pytest.raises(StudyError, match="no escape"):
        format_rules([Rule(((Slot("word", 0), '"'),), "X")])


def test_dictionary_lookup_order():
    text = "TAG4UNKN-WORD W\nTAG4UNKN-CAPITAL C\nTAG4UNKN-NUM D\nrun V\n.*ng G\n.*ing I\n"
    dictionary = parse_dictionary(text, "x.DICT")
    tags = map(RuleSet([], dictionary, {}).get_initial_tag, ("Run", "4ing", "Going", "long", "Bob", "cat"))
    assert list(tags) == list("VDIGCW")
    assert format_dictionary(dictionary) == text
    with pytest.raises(InputError, match=r"(?s)row 1: should be a word.*has no default"):
        parse_dictionary("a b c", "x.DICT")
