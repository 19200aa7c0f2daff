import re
from dataclasses import replace

import botok
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from romani_assets.errors import StudyError
from romani_assets.tibetan import training
from romani_assets.tibetan.botok_export.compiler import DEFAULT_MAX_RULES, export_model
from romani_assets.tibetan.botok_export.cql import format_word_test
from romani_assets.tibetan.botok_export.hfr import convert_to_hfr
from romani_assets.tibetan.pack_writer import write_export
from romani_assets.tibetan.rdr.cases import Cases
from romani_assets.tibetan.rdr.files import DEFAULT_KEYS
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import Rule, Slot, build_root_condition
from romani_assets.tibetan.scoring import compute_f1
from romani_assets.tibetan.segmentation.features import COLUMNS, JOIN_COLUMNS, compute_row
from romani_assets.tibetan.segmentation.pack import Pack, read_pack
from romani_assets.tibetan.segmentation.stock_botok import load_botok, tokenize_tagged, tokenize_words
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets_tests.tibetan.support import PACK, add_rules, clauses, read_demo

TAGS = ["P", "C", "NN", "NA", "CA", "NCA", "NCN", "CN", "NNA", "NCAN", "NAC", "NCCNA"]


@settings(max_examples=100)
@given(st.lists(clauses, min_size=1, max_size=3), st.randoms(use_true_random=True))
def test_stock_botok_follows_any_tree(untrained, texts, random):
    """Conditions are sampled from the text itself, so that the rules match, overlap and merge."""
    matches = [untrained.lexicon.match(text) for text in texts]
    words = sorted({word for tokens in matches for word in tokens.words})
    initial = {word: random.choice(TAGS) for word in words if random.random() < 0.2}
    dictionary = (
        dict.fromkeys(DEFAULT_KEYS, "P") | initial | ({".*ས་": "NA"} if random.random() < 0.2 else {})
    )
    rule_set = RuleSet([], dictionary, {name: {random.choice(words): "never"} for name in JOIN_COLUMNS})
    rows = [
        [compute_row(untrained.ambiguous_words, rule_set, token) for token in zip(*m[:2], strict=True)]
        for m in matches
    ]
    columns = Cases(COLUMNS, ((sequence, ["P"] * len(sequence)) for sequence in rows)).columns
    cases = [case for case, word in enumerate(columns["word"]) if word]
    slots = [
        Slot(column, offset) for column in ("word", *COLUMNS) for offset in (-2, -1, -1, 0, 0, 0, 1, 1, 2)
    ]
    templates, tags = [random.sample(slots, random.randint(1, 2)) for _ in range(3)], random.sample(TAGS, 3)

    def sample_rules(depth):
        conditions = [
            tuple((slot, columns[slot.column][case + slot.offset]) for slot in random.choice(templates))
            for case in random.choices(cases, k=random.randint(0, 4 - depth))
        ]
        return [
            Rule(condition, random.choice(tags), 1, exceptions=sample_rules(depth + 2))
            for condition in conditions
        ]

    tree = [
        Rule(build_root_condition(tag), tag, exceptions=sample_rules(0))
        for tag in sorted(set(columns["tag"]) - {""})
    ]
    model = untrained.with_rule_set("max_match", replace(rule_set, rules=tree + sample_rules(2)))
    export, line = export_model(model, 10_000), "།".join(texts)
    expected = Segmenter(model).words(line)
    assert Segmenter(export.model).words(line) == expected
    assert tokenize_words(load_botok(export.pack), line) == expected


@pytest.fixture(scope="module")
def manual_export(model):
    rules = [
        "word ཕྱིར",
        "word ཆོས་ལ",
        "join ཁང་པ ར་",
        "join ལ་ [ས་ ཡོད་]",
        "join ན་ མི་ ན་",
        "split ལ ས་",
        "split ལ་ ལ་",
    ]
    export = export_model(
        add_rules(model, *rules, "split རིན་ པོ་ ཆེ་", "join ཆོས་ ཆོས་", "split ཆོ ས་", "split ཁང་ པ ར་")
    )
    return Segmenter(export.model), load_botok(export.pack)


@settings(max_examples=200)
@given(clauses)
def test_stock_botok_follows_hand_written_rules(manual_export, clause):
    segmenter, tokenizer = manual_export
    assert tokenize_words(tokenizer, f"{clause}།") == segmenter.words(f"{clause}།")


@pytest.mark.parametrize("limit", [0, 12, 25, None])
def test_the_limit_holds_and_botok_agrees(any_model, limit):
    export, dev = export_model(any_model, limit), read_demo("dev")
    tokenizer = load_botok(export.pack)
    outputs = [tokenize_words(tokenizer, line.text) for line in dev]
    assert len(export.botok_rules) <= (DEFAULT_MAX_RULES if limit is None else limit)
    assert outputs == list(map(Segmenter(export.model).words, (line.text for line in dev)))
    assert compute_f1((line.words for line in dev), outputs) > (90 if limit is not None else 97)


def test_the_export_carries_tags_and_keeps_lemmas(tagged_model):
    model = add_rules(tagged_model, "tag ཆོས་ [ཡོད་/AUX]")
    tokenizer, text = load_botok(export_model(model).pack), "རྒྱལ་པོའི་ཁང་པར་མི་སོང་།མི་ཀུ་ཅན་ཡོད།ཆོས་ཡོད།"
    assert tokenize_tagged(tokenizer, text) == Segmenter(model).tag(text)
    assert tokenizer.tokenize("ཁང་པར་")[0].lemma == "ཁང་པ་"
    assert [len(export_model(tagged_model, limit).botok_rules) <= limit for limit in (0, 3, 10)] == [True] * 3


@pytest.mark.parametrize("min_best_path_words", [0, 10**6])
@pytest.mark.parametrize("path", ["adjustments/rules/00-first.tsv", "dictionary/rules/mine.tsv"])
def test_the_rules_of_the_pack_still_apply(tmp_path, monkeypatch, path, min_best_path_words):
    monkeypatch.setattr(training, "MIN_BEST_PATH_WORDS", min_best_path_words)
    rules = '[lemma="none"]\t1\t=\t[pos="X"]\n["ཡོད་"] ["དོ་"]\t1\t+\t[]\n["དཀོན་"] ["ལ་ལ་"]\t1\t+\t[]'
    model = training.train_model(read_demo("train"), Pack(PACK.files | {path: rules}))
    write_export(export_model(model).format_files(), tmp_path / "my pack")
    tokenizer = botok.WordTokenizer(botok.Config.from_path(tmp_path / "my pack"))
    # In the second line, the learned rules would otherwise join the unknown syllables to the rule's tokens.
    for segmented in ("མི་ དད་པ་ཅན་ ཡོད་དོ །", "ཀྵ་ཊ་ དཀོན་ལ་ལ་ ཅན །"):
        line = segmented.replace(" ", "")
        assert tokenize_words(tokenizer, line) == Segmenter(model).words(line) == segmented.split()
    # Read as a study's pack, the export has none of the learned files.
    assert set(read_pack(tmp_path / "my pack", "pack").files.values()) == set(model.pack.files.values())


def test_the_export_never_drops_the_end_of_a_text(model):
    assert tokenize_words(load_botok(export_model(model).pack), "ཤཱཀྱ་ཐུབ་རྣམ་པར") is not None


@given(st.sets(st.text("ཀཁི.]", min_size=1, max_size=4), min_size=51), st.text("ཀཁི.]", max_size=5))
def test_a_long_word_list_matches_exactly_its_words(words, candidate):
    regex = re.compile(format_word_test(words).strip('"'))
    assert all(map(regex.fullmatch, words))
    assert bool(regex.fullmatch(candidate)) == (candidate in words)


def test_exporting_again_deletes_the_trie_and_keeps_the_files_of_the_user(tmp_path):
    directory = tmp_path / "pack"
    write_export({"dictionary/words/a.tsv": "ཀ", "rules.RDR": "old"}, directory)
    for path in (tmp_path / "pack_trie.pickled", directory / "notes.txt"):
        path.write_text("x")
    write_export({"rules.RDR": "new"}, directory)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == [
        "notes.txt",
        "romani_export.json",
        "rules.RDR",
    ]
    (directory / "rules.RDR").write_text("edited")
    with pytest.raises(StudyError, match="has been edited"):
        write_export({"rules.RDR": "newer"}, directory)
    with pytest.raises(StudyError, match="neither an empty directory nor an earlier export"):
        write_export({"rules.RDR": "new"}, tmp_path)
    assert (directory / "rules.RDR").read_text() == "edited"


def test_hfr_does_not_convert_quoted_words():
    rule = '[pos="NOUN|VERB" & "[བ]ྱ་"] [rdr_pos="sure"]\t1\t+\t[lemma=""]'
    assert convert_to_hfr(rule) == '༺གཤིས=མིང|བྱ ༈ "[བ]ྱ་"༻ ༺rdr_pos="sure"༻\t1\t+\t༺མ=""༻'
