import pytest

from romani_assets.tibetan.gold.partitions import Gold
from romani_assets.tibetan.review.queue import build_queue
from romani_assets.tibetan.review.queue_file import format_queue, parse_queue
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets_tests.tibetan.support import parse_rows


def build_gold(train=(), dev=(), sealed_keys=frozenset()):
    return Gold({"train": list(train), "dev": list(dev), "test": []}, [], [], sealed_keys)


def test_the_queue_has_each_changed_line_once_and_no_held_out_or_sealed_line(model, tmp_path):
    dev, sealed = parse_rows("ཁྲག་ཅན་ འདུག །", "ཕྱི ར་ ཡོད །")
    path = tmp_path / "in.txt"
    path.write_text("ཆོས་ཡོད། ཕྱིར་སོང་།\n(1) ཁྲག་ཅན་འདུག ཕྱིར་སོང་།།\nཁྲག་ཅན་ འདུག །\nཕྱིར་ཡོད།", encoding="utf-8")
    [item] = build_queue(Segmenter(model), build_gold(dev=[dev], sealed_keys={sealed.key}), [path], 10)
    assert (item.line.row, item.line.words, item.changed_indices) == (1, ("ཕྱི", "ར་", "སོང་", "།"), {0, 1})


def test_gold_lines_that_a_rule_contradicts_come_first(model):
    lines = parse_rows("ཕྱི ར་ སོང་ །", "ཕྱིར་ ཡོད །")
    items = build_queue(Segmenter(model), build_gold(lines), [], 10)
    assert [(item.line, item.wrong_indices) for item in items] == [(lines[1], {0, 1}), (lines[0], set())]


def test_import_accepts_changed_spaces_and_refuses_other_changes():
    lines = parse_rows("ཕྱི ར་ སོང་ །", "ཕྱི ར་ ཡོད །", "ཕྱི ར་ ཐོན །")
    text = format_queue(lines).replace("ཕྱི ར་ སོང་ །", "ཕྱིར་  སོང༌།").replace("ཡོད", "མེད").replace("\t", "   ")
    text = f"{text}ས་ ལ\nok".replace("\n", "\r\n")
    accepted, refused = parse_queue(text, "r.txt", {lines[2].key: "test"})
    assert [line.words for line in accepted] == [("ཕྱིར་", "སོང༌", "།"), ("ས་", "ལ")]
    assert [(problem.row, problem.message[:14]) for problem in refused] == [
        (5, "its letters or"),
        (6, "is a test line"),
        (8, "is neither an "),
    ]


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("ཁྲག་ཅན་/NOUN", ("NOUN", "VERB")),
        ("ཁྲག་/NOUN ཅན་/ADJ", ("NOUN", "ADJ", "VERB")),
        ("ཁྲག་ ཅན་/ADJ", "ཁྲག་ has no tag."),
        ("ཁྲག་ཅན་/NUON", "NUON is not among the gold's tags: ADJ, NOUN, VERB."),
        ("ཁྲག་/NOUNཅན་/ADJ", "its letters or punctuation differ"),
    ],
)
def test_import_checks_tags(edited, expected):
    text = format_queue(parse_rows("ཁྲག་ཅན་/ADJ ཡོད/VERB")).replace("ཁྲག་ཅན་/ADJ", edited)
    accepted, refused = parse_queue(text, "r.txt", {}, {"ADJ", "NOUN", "VERB"})
    if isinstance(expected, tuple):
        assert ([line.tags for line in accepted], refused) == ([expected], [])
    else:
        assert not accepted and refused[0].message.startswith(expected)
