"""A small model-written pack and gold, and strategies for synthetic text."""

from dataclasses import replace
from importlib.resources import files

from hypothesis import strategies as st

from romani_assets.tibetan.gold.reader import parse_gold
from romani_assets.tibetan.manual_rules import parse_manual_rules
from romani_assets.tibetan.scoring import compute_f1
from romani_assets.tibetan.segmentation.pack import Pack
from romani_assets.tibetan.segmenter import Segmenter

DEMO = files("romani_assets") / "templates" / "demo" / "tibetan"

WORDS = {
    "NOUN": "ལ་ལ ལ་ལ་ལ ཁང་པ རྒྱལ་པོ ཆོས ས མི ལས ཁ་སང ཁ་སང་དང་ཁ་སང་གི་སྔ་ལོ སྔ་ལོ རིན་པོ་ཆེ མཁའ རྣམ་པར་རྒྱལ་བ ཤཱཀྱ་ཐུབ",
    "VERB": "ཡོད བྱ དགའ སོང",
    "ADP": "ལ དང ན",
    "": "པ བ པོ མངའ ཕྱི ཕྱིར",
}
PACK = Pack(
    {
        "dictionary/words/words.tsv": "".join(
            f"{word}\t{pos}\t\t\t\n" for pos in WORDS for word in WORDS[pos].split()
        ),
        # These have as many fields as the entries above, so botok's choice depends on the file order.
        "dictionary/words/more.tsv": "ན\tVERB\t\t\t\nམི\tPART\t\t\t\n",
        "dictionary/words_non_inflected/particles.tsv": "".join(
            f"{form}\tPART\t{form}\t\t\n" for form in ("# form", "གི", "འི", "ལ")
        ),
        "adjustments/words/mine.tsv": "ཆོས་སྐུ\n",
    }
)


# Synthetic tags. མི is NOUN, but PART before a verb. Words that end in ཅན are ADJ, and each occurs once.
TAGGED_ROWS = [
    row
    for stem in ["ཀ", "ཁ", "ག", "ང", "ཅ", "ཆ", "ཇ", "ཉ", "ཏ", "ཐ"]
    for row in (
        f"མི་/NOUN {stem}ུ་ཅན་/ADJ ཡོད/VERB །/PUNCT",
        f"རྒྱལ་པོ/NOUN འི་/ADP མི་/NOUN {stem}ེ་མ་/NOUN ༡༢/NUM །/PUNCT",
        f"{stem}ོ་བུ་/NOUN ཁང་པ/NOUN ར་/ADP མི་/PART སོང་/VERB །/PUNCT",
    )
]


def parse_rows(*rows):
    return parse_gold("\n".join(rows), "gold.txt")


def read_demo(partition):
    return parse_gold((DEMO / f"{partition}.txt").read_text(encoding="utf-8"), f"{partition}.txt")


def score_model(model, lines):
    return compute_f1(
        (line.words for line in lines), map(Segmenter(model).words, (line.text for line in lines))
    )


def add_rules(model, *rows):
    return model.with_manual_rules(parse_manual_rules("\n".join(rows), "rules.txt"))


def list_rules(model):
    return list(model.rule_sets[model.matcher_name].numbers)


def remove_rules(model):
    return model.with_rule_set(model.matcher_name, replace(model.rule_sets[model.matcher_name], rules=[]))


_FRAGMENTS = (
    "ལ་ ལ་ལ་ ལར་ ཁང་པ་ ཁང་པར་ ཁང་ པ་ བ་ པོས་ བས་ བར་ ཆོས་ སྐུའི་ མིའི་ མིའིའོ་ ན་ ནས་ མི་ ས་ ཡོད་ མཁར་ དགའོ་ ལས་ ཕྱིར་"
)
_RARE_FRAGMENTS = "རིན་པོ་ རིན་པོ་ཆེར་ རྣམ་པར་རྒྱལ་བའི་ རྣམ་པར་ ཤཱཀྱའི་ མངས་ ཨཿ ཧཱུྃ་ དང༌"
FRAGMENTS = f"{_FRAGMENTS} {_RARE_FRAGMENTS}".split()
clauses = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=9).map("".join)
