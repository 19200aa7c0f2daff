import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.errors import InputError
from romani_assets.tibetan.gold.base_output import align_words
from romani_assets.tibetan.gold.frames import build_gold_frame, parse_lines
from romani_assets.tibetan.gold.lines import format_words
from romani_assets.tibetan.gold.partitions import deduplicate_partitions, split_by_blocks
from romani_assets.tibetan.gold.reader import MAX_LINE_LENGTH, parse_gold, read_gold, read_reviewed
from romani_assets_tests.support import SHARED
from romani_assets_tests.tibetan.support import parse_rows

WORDS = [
    ("རྒྱལ་པོ", "འི་", "ཁང་པ་", "ཡོད", "།"),
    ("མི་", "དེ", "ས་", "ས་", "མཐོང་", "།"),
    ("ཆོས་", "ལ་", "དག", "འོ", "།"),
]
TAGS = [
    ("NOUN", "ADP", "NOUN", "VERB", "PUNCT"),
    ("NOUN", "DET", "ADP", "NOUN", "VERB", "PUNCT"),
    ("NOUN", "ADP", "VERB", "PART", "PUNCT"),
]
CLEAN = "".join(f"{' '.join(words)}\n" for words in WORDS)


def list_words(lines):
    return [line.words for line in lines]


def format_gold(template, word_separator, line_separator="\n"):
    return line_separator.join(
        word_separator.join(
            template.format(id=index, word=word, tag=tag)
            for index, (word, tag) in enumerate(zip(words, tags, strict=True), 1)
        )
        for words, tags in zip(WORDS, TAGS, strict=True)
    )


def format_conllu(*rows):
    return "\n".join(f"{token_id}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{misc}" for token_id, form, misc in rows)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\nམི", "\n\ufeffམི").encode(),
    ],
)
def test_every_encoding_gives_the_same_words(tmp_path, content):
    (tmp_path / "train.txt").write_bytes(content)
    assert list_words(read_gold(tmp_path / "train.txt", "train.txt")) == WORDS


UNTAGGED_LAYOUTS = {
    "comment": f"# a note\n{CLEAN.strip()}",
    "title and foreign rows": f"Chapter 1\n{CLEAN}The end\n",
    "one row": CLEAN.replace("\n", " "),
    "double spaces": CLEAN.replace(" ", "  ").replace("\n", " \n\n"),
    "rfc": CLEAN.replace(" འི", "-འི").replace("ཁང་", "ཁང་+").replace("མི་", "མི་?").replace(" །", "།"),
    "doubt marks": CLEAN.replace("མི་ ", "མི་ ? "),
    "numbered rows": "".join(f"{n}. {row}\n" for n, row in enumerate(CLEAN.splitlines(), 1)),
    "utterance marks": CLEAN.replace("\n", " <utt> "),
    "brackets": format_gold("[{word}]", " "),
    "vertical": format_gold("{word}", "\n", "\n\n"),
    "vertical without blank rows": format_gold("{word}", "\n"),
    "double-spaced vertical": format_gold("{word}", "\n\n", "\n\n"),
    "numbered vertical": format_gold("{id}\t{word}", "\n", "\n\n"),
    "no final tseks": CLEAN.replace("་ ", " ").replace("དེ ས ས", "དེ ས་ ས"),
    **{f"separator {s!r}": CLEAN.replace(" ", s) for s in ("\u00a0", "\t", "/", " / ", "|", ",", " · ", "_")},
}


@pytest.mark.parametrize("text", UNTAGGED_LAYOUTS.values(), ids=UNTAGGED_LAYOUTS)
def test_every_untagged_layout_gives_the_same_words(text):
    assert [(line.words, line.tags) for line in parse_rows(text)] == [(words, None) for words in WORDS]


TAGGED_LAYOUTS = {
    "slash": format_gold("{word}/{tag}", " "),
    "underscore": format_gold("{word}_{tag}", " "),
    "with lemma": format_gold("{word}|{tag}|{word}", " "),
    "tab-separated items": format_gold("{id}\t{word}/{tag}", "\n", "\n\n"),
    "untagged shads": format_gold("{word}/{tag}", " ").replace("/PUNCT", ""),
    "attached shads": format_gold("{word}/{tag}", " ").replace("ཡོད/VERB །/PUNCT", "ཡོད།/VERB"),
    "vertical": format_gold("{word}\t{tag}", "\n", "\n\n"),
    "vertical with lemma": format_gold("{word}\t{tag}\t{word}", "\n", "\n\n"),
    "quoted": format_gold('"{word}","{tag}"', "\n"),
    "markdown fence": "```tsv\n" + format_gold("{word}\t{tag}", "\n") + "\n```",
    "vertical items": format_gold("{word}/{tag}", "\n"),
    "csv": "word,tag\n" + format_gold("{word},{tag}", "\n", "\n,\n"),
    "conllu": format_gold("{id}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t_", "\n", "\n\n"),
    "conllu xpos": format_gold("{id} \t{word} \t_\t_\t{tag}\t_\t_\t_\t_\t_", "\n", "\n\n"),
    "conllu with spaces": format_gold("{id}  {word}  _  {tag}  _  _  0  root  _  _", "\n", "\n\n"),
}


@pytest.mark.parametrize("text", TAGGED_LAYOUTS.values(), ids=TAGGED_LAYOUTS)
def test_every_tagged_layout_gives_the_same_words_and_tags(text):
    assert [(line.words, line.tags) for line in parse_rows(text)] == list(zip(WORDS, TAGS, strict=True))


def test_position_tags_merge_syllables():
    [line] = parse_rows("རྒྱལ་\tB-NOUN", "པོ\tI-NOUN", "འི་\tB-ADP", "ཁང\tB-NOUN", "པ\tI-NOUN", "།\tO")
    assert (line.words, line.tags[:3]) == (("རྒྱལ་པོ", "འི་", "ཁང་པ", "།"), ("NOUN", "ADP", "NOUN"))


@pytest.mark.parametrize("separator", ["/", "\t"])
def test_a_tag_with_a_decomposed_accent_equals_the_composed_one(separator):
    items = [f"{word}{separator}ne\u0301g" for word in ("མ་", "མི་", "མེད")]
    [line] = parse_rows((" " if separator == "/" else "\n").join(items))
    assert line.tags == ("n\u00e9g",) * 3


def test_a_partly_tagged_line_keeps_its_words_and_has_no_tags():
    lines = parse_rows("མི་/NOUN ཡོད །", "ཆེ-འི་/ADP །", "ས་/NOUN ཡོད/NOTAG །", "ས་/n.count མེད/v.neg །")
    assert [line.tags for line in lines] == [None, None, None, ("n.count", "v.neg", "PUNCT")]
    assert lines[0].words == ("མི་", "ཡོད", "།")


def test_restored_tseks_respect_affixed_particles():
    [line] = parse_rows("དེ ས ཆོས ས ལ དག ས བྱས འོ ཡིན ནམ །")
    assert line.text == "དེས་ཆོས་ས་ལ་དགས་བྱས་འོ་ཡིན་ནམ།"


def test_a_space_after_ga_is_part_of_the_text():
    [line] = parse_rows("ཁྱོད་ ཤོག ང་ འགྲོ །")
    assert (line.text, line.find_mismatch()) == ("ཁྱོད་ཤོག ང་འགྲོ།", None)
    assert list(line.get_clauses()) == [("ཁྱོད་ཤོག", {0, 5}), ("ང་འགྲོ", {0, 2})]


def test_conllu_keeps_only_spaces_that_separate_syllables():
    no = "SpaceAfter=No"
    [line] = parse_rows(format_conllu((1, "མི་", "_"), (2, "མེད", "_"), (3, "ང་", no), (4, "འགྲོ", no)))
    assert line.text == "མི་མེད ང་འགྲོ"


@pytest.mark.parametrize(
    ("surface", "parts", "expected"),
    [
        ("ངའི་", ("ང་", "འི་"), ("ང", "འི་")),
        ("དགའི་", ("དགའ་", "འི་"), ("དག", "འི་")),
        ("ཁང་པར་", ("ཁང་པ་", "ལ་"), ("ཁང་པ", "ར་")),
    ],
)
def test_a_multiword_token_keeps_its_surface_form(surface, parts, expected):
    rows = ("1-2", surface, "_"), (1, parts[0], "_"), (2, parts[1], "_"), ("2.1", "ས་", "_"), (3, "ཡོད", "_")
    [line] = parse_rows("# text = x", format_conllu(*rows))
    assert (line.words, line.row) == ((*expected, "ཡོད"), 3)


@pytest.mark.parametrize(
    ("text", "file", "message"),
    [
        ("1\tམི་\t_\t_\nམི་ ཡོད", "a.conllu", "a.conllu, row 2: is not CoNLL-U"),
        ("rgyal po 'i khang pa", "a.txt", "has no Tibetan letters"),
        ("མི་ །\n" + "མི་ " * MAX_LINE_LENGTH, "a.txt", "a.txt, row 2: has more than"),
        ("རྒྱལ་པོའི་ཁང་པ་ཆེན་པོ་ཡོད།\n" * 12, "a.txt", "is not segmented"),
        (format_gold("{word} {tag}", " "), "a.txt", "in another script, such as 'NOUN'"),
        (format_gold("{word}/མིང", " "), "a.txt", "tags were in Tibetan script"),
    ],
    ids=["conllu", "wylie", "long", "unsegmented", "detached tags", "tibetan tags"],
)
def test_unreadable_gold_raises_an_error_that_names_the_cause(text, file, message):
    with pytest.raises(InputError, match=message):
        parse_gold(text, file)


def test_reviewed_rows_of_one_word_stay_separate_lines(tmp_path):
    (tmp_path / "review.txt").write_text("ཁང་པ་\nརྒྱལ་པོ་\nཆོས་སྐུ་\n", encoding="utf-8")
    assert len(read_reviewed(tmp_path / "review.txt", "review.txt")) == 3


@pytest.mark.skipif(not (SHARED / "samples").exists(), reason="the shared samples are absent")
def test_real_samples():
    directory = SHARED / "samples" / "tibetan"
    lines = read_gold(directory / "word_based_rdr_gold_sample.txt", "rfc")
    assert lines[0].words[:9] == ("༄༅།", "།", "རྒྱལ་པོ་", "ལ་", "གཏམ་", "བྱ་བ་", "རིན་པོ་ཆེ", "འི་", "ཕྲེང་བ")
    assert not set("-+?") & set("".join(line.text for line in lines))
    first = read_gold(directory / "mdzangs_blun_sample.conllu", "sample.conllu")[0]
    assert format_words(first.words[:3], first.tags[:3]) == "མཛངས་བླུན་/NOUN ཞེས་/VERB བྱ་བ/VERB"


def test_a_missing_tsek_is_listed_except_in_the_test():
    candidates = {
        "train": parse_rows("མི འི་ ཁང་པ །", "མེད ལ་ །"),
        "dev": parse_rows("ཡོད དང་ །"),
        "test": parse_rows("ཡིན ན་ །"),
    }
    gold = deduplicate_partitions(candidates, [])
    assert [(excluded.line.row, excluded.partition, excluded.detail) for excluded in gold.excluded] == [
        (1, "dev", "has no tsek between ཡོད དང་"),
        (2, "train", "has no tsek between མེད ལ་"),
    ]
    assert {name: len(lines) for name, lines in gold.lines.items()} == {"train": 1, "dev": 1, "test": 1}


def test_a_held_out_line_never_trains_however_it_is_spelled():
    candidates = {
        "train": parse_rows("ཁང་པ་ ཡོད །", "མི་སོང༌ །། ས་ ལ །", "\u0f52་/NOUN ཡོད/VERB །"),
        "dev": parse_rows("མི་ སོང་ །", "ས་ ལ །"),
        "test": parse_gold("ས་ལ །\n\u0f51\u0fb7་ ཡོད །", "test.txt"),
    }
    gold = deduplicate_partitions(candidates, reviewed=parse_rows("མི་ སོང །"))
    assert list_words(gold.lines["train"]) == [("ཁང་པ་", "ཡོད", "།")]
    assert (list_words(gold.lines["dev"]), gold.reviewed) == ([("མི་", "སོང་", "།")], [])
    assert [excluded.reason for excluded in gold.excluded] == ["held_out_copy"] * 5
    assert not any("test.txt" in excluded.detail for excluded in gold.excluded)


def test_the_latest_review_replaces_the_other_gold():
    candidates = {"train": parse_rows("ལ་ལ་ ལ །"), "dev": [], "test": []}
    gold = deduplicate_partitions(candidates, parse_rows("ལ་ ལ་ ལ །", "ལ་ ལ་ལ །"))
    assert list_words(gold.lines["train"]) == list_words(gold.reviewed) == [("ལ་", "ལ་ལ", "།")]


def test_blocks_are_contiguous_and_hold_out_no_training_line():
    lines = parse_rows(*(f"{first}་ {second}་ །" for first in "ཀཁགངཅཆཇཉཏཐ" for second in "ཀཁགངཅཆཇཉཏཐ"))
    lines[0] = lines[20]
    split = split_by_blocks([lines])
    indices = {
        name: [i for i, line in enumerate(lines) if split.get(line.key) == name] for name in ("dev", "test")
    }
    assert indices == {"dev": [*range(21, 25), *range(70, 75)], "test": [*range(40, 45), *range(90, 95)]}


@given(
    st.lists(st.sampled_from(["ཁང་པ་", "མི་", "ཤོག", "པ ས་", "།", "༡༢"]), min_size=1, max_size=8), st.booleans()
)
def test_lines_survive_the_gold_table(words, is_tagged):
    lines = parse_rows(
        " ".join(f"{word}/X" if is_tagged else word for word in " ".join(["ས་", *words]).split())
    )
    gold = deduplicate_partitions({"train": [], "dev": [], "test": lines}, [])
    assert parse_lines(build_gold_frame(gold, {}, False)) == lines


def test_base_words_are_aligned_with_the_gold_text():
    assert align_words("རྒྱལ་པོའི་ཁང་པ།", ["རྒྱལ", "པོ", "འི", "ཁང་པ"]) == ["རྒྱལ་", "པོ", "འི་", "ཁང་པ", "།"]
