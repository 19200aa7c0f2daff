"""The word lists of an export. Only adjustments/ changes, which botok never caches."""

from collections.abc import Iterable, Mapping

from romani_assets.tibetan.model import Model
from romani_assets.tibetan.script import TSEK
from romani_assets.tibetan.segmentation.lexicon import normalize_word
from romani_assets.tibetan.segmentation.pack import LEARNED, Pack


def build_word_list_pack(model: Model, tags: Mapping[str, str] | None = None) -> Pack:
    """Return the study's pack with the added and removed words.

    `tags` gives the possible POS tags of normalized words, as in VERB/NOUN, most frequent first. They go in
    the sense column and the first in the POS column. botok prefers that entry, because it has more fields.
    """
    lexicon, frequencies, tags = model.lexicon, {}, dict(tags or {})
    for *_, cells in model.pack.iter_entries() if tags else ():
        if cells[3:4] not in ([], [""]):
            # The user's own sense must stay visible.
            tags.pop(normalize_word(cells[0]), None)
        elif cells[4:5] not in ([], [""]):
            frequencies[normalize_word(cells[0])] = cells[4].strip()

    added, removed, _ = model.adjustments

    def format_entry(form: str) -> str:
        # The gold spells a host without its final a-chung.
        word = form + TSEK
        if not (sense := tags.get(word) or tags.get(form.removesuffix("འ") + TSEK)):
            return f"{form}\t\t\t\t"
        lemma, frequency = model.lemmas.get(word, ""), frequencies.get(word, "0")
        return "\t".join([form, sense.split("/")[0], lemma, sense, frequency])

    prefixes = model.pack_lexicon.prefixes | {word.partition(TSEK)[0] for word in added}
    first_syllables = sorted(prefix for prefix in prefixes - lexicon.forms.keys() if TSEK not in prefix)
    added_words = set(added)
    tagged = [word[:-1] for word in tags if lexicon.has_word(word[:-1]) and word[:-1] not in added_words]
    files = {
        "words": _format_list("Words of the gold that the pack lacked.", map(format_entry, added)),
        "remove": _format_list("Entries that are probably not words in the gold's convention.", removed),
        "words_non_inflected": _format_list(
            "Syllables that only begin longer entries, without which botok drops the end of some texts.",
            map(format_entry, first_syllables),
        ),
    }
    if tagged:
        entries = map(format_entry, tagged)
        files["words_non_inflected"] += _format_list("Tags for the pack's own words.", entries)
    learned = {f"adjustments/{name}/{LEARNED}.tsv": text for name, text in files.items()}
    return Pack(model.pack.files | learned)


def _format_list(comment: str, rows: Iterable[str]) -> str:
    return "".join(f"{row}\n" for row in [f"# {comment}", *rows])
