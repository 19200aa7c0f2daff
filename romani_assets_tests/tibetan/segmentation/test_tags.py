import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.tibetan.script import get_starts, split_at
from romani_assets.tibetan.segmentation.tags import apply_tags, shorten_tag, tag_tokens


@pytest.mark.parametrize(
    ("matched", "gold", "tags"),
    [
        # The RFC's three worked examples.
        ("ལ་ལ་ལ་ ལ་ལ་", "ལ་ལ་ ལ་ ལ་ལ་", "NCN P"),
        ("ལ་ལ་ ལ་ལ་ ལ", "ལ་ལ་ ལ་ ལ་ལ", "P NN C"),
        ("ལ་ལ་ ལ་ལ་ ལ་བ་ ཡོད", "ལ་ ལ་ལ་ ལ་ ལ་བ་ ཡོད", "NN CN P P"),
        ("མངས་ བས་", "མངས་བ ས་", "N CA"),
        ("མང ས་", "མངས་", "N C"),
        ("རྣམ་པར་རྒྱལ་", "རྣམ་པ ར་ རྒྱལ་", "NCAN"),
    ],
)
def test_tags(matched, gold, tags):
    text, token_starts = matched.replace(" ", ""), get_starts(matched.split())
    assert tag_tokens(text, token_starts, get_starts(gold.split())) == tags.split()
    assert split_at(text, apply_tags(text, token_starts, tags.split())) == gold.split()


@given(
    st.lists(
        st.tuples(st.sampled_from(["ལ", "བར", "པའི", "ཆོས"]), st.booleans(), st.booleans(), st.booleans()),
        min_size=1,
    )
)
def test_tags_rebuild_the_gold_and_count_its_words(syllables):
    text, tokens, words, has_particle = "", [], [], True
    for syllable, new_token, new_word, particle in syllables:
        tokens += [len(text)] * (new_token or not text)
        words += [len(text)] * (new_word or has_particle)
        has_particle = particle and syllable in ("བར", "པའི")
        words += [len(text) + 1] * has_particle
        text += syllable + "་"
    tags = tag_tokens(text, tokens, words)
    assert sum(map("".join(tags).count, "NPA")) == len(words)
    assert apply_tags(text, tokens, tags) == apply_tags(text, tokens, list(map(shorten_tag, tags))) == words
