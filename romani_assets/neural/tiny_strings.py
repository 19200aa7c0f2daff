"""Synthetic examples for pretraining `tiny`: random words, copied with noise or changed as their tags select.

Nothing here comes from a study. The sound rules apply only under RULE_SLOT, which no study has, so the
pretrained model copies a real form and an adapter has no arbitrary rule to unlearn.
"""

import re
import string
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np


class Alphabet(NamedTuple):
    """A letter's frequency is proportional to its number of occurrences."""

    consonants: str
    vowels: str


class Variety(NamedTuple):
    """A synthetic language variety, with one pronoun and one verb suffix per member of PERSON_SLOTS."""

    rules: list[tuple[re.Pattern[str], str]]
    pronouns: list[str]
    suffixes: list[str]


class Example(NamedTuple):
    """The model reads `tags + source`. `tag_code` is a vector that identifies the target sample and slot."""

    tags: str
    source: str
    target: str
    tag_code: np.ndarray


ASCII = Alphabet("bcdfghjklmnpqrstvwxyzbcdghklmnprstvlmnrst", "aeiou")
LATIN = Alphabet(
    ASCII.consonants * 2 + "čšžčšžřćśźňñçłľďťđţşșțğßŋʃʒɣθχʔʰ'-.~0123456789",
    ASCII.vowels * 9 + "áéíóúàèìòùâêîôûäëïöüãõăāēīōūąęıøəəɛɔɨ",
)
ALPHABET_WEIGHTS = {
    ASCII: 30,
    LATIN: 55,
    Alphabet("бвгджзйклмнпрстфхцчшщ", "аеиоуыэюяі"): 5,
    Alphabet("βγδζθκλμνξπρσςτφχψ", "αεηιουωάέίό"): 2,
    Alphabet("कखगचजटडतदनपबमयरलवसह", "ािीुूेो"): 1,
    Alphabet("ཀཁགངཅཇཉཏདནཔབམཚཟཡརལསཧ", "ིེོུ"): 1,
}
SYLLABLE_PATTERNS = ["CV"] * 8 + ["CVC"] * 4 + ["CCV", "CCV", "V", "VC", "CVV", "CCVC"]
PERSON_SLOTS = [person + number for person in "123" for number in ("PL", "SG")]
RULE_SLOT = "*"
SLOTS = [*PERSON_SLOTS, "UNK", RULE_SLOT]
COMPACT_SLOTS = "ABCDEFG" + RULE_SLOT
VARIETY_COUNT = 8
NAME_CODE_SIZE = 16
# Batches are cut from a pool of this many, sorted by length, which reduces the padding in attention.
POOL_BATCH_COUNT = 8

# An alphabet from a random Unicode block covers the bytes of the scripts that are not listed above.
RANDOM_ALPHABET_PROBABILITY = 0.15
# Words with few distinct letters, or a repeated syllable, teach the model not to skip or loop.
SMALL_ALPHABET_PROBABILITY = 0.2
REDUPLICATION_PROBABILITY = 0.08
VERB_PROBABILITY = 0.3
RULE_PROBABILITY = 0.3
# Unpredictable targets teach the model to realign after an edit, and to end a word that it cannot copy.
UNRELATED_TARGET_PROBABILITY = 0.1
RANDOM_EDIT_PROBABILITY = 0.25


def generate_batches(random: Random, batch_size: int, is_compact: bool) -> Iterator[list[Example]]:
    """Yield an endless sequence of batches, each of forms of similar length."""
    while True:
        pool = [generate_example(random, is_compact) for _ in range(POOL_BATCH_COUNT * batch_size)]
        pool.sort(key=lambda example: max(len(example.source.encode()), len(example.target.encode())))
        for index in random.sample(range(POOL_BATCH_COUNT), POOL_BATCH_COUNT):
            yield pool[index * batch_size : (index + 1) * batch_size]


def generate_example(random: Random, is_compact: bool) -> Example:
    """Generate one example with the tags of the compact prompt or of the study prompt."""
    alphabet = _choose_alphabet(random)
    names = random.choices(_COMPACT_NAMES, k=2) if is_compact else _generate_names(random)
    codes = [encode_sample_name(name) for name in names]
    source_variety, variety = (_VARIETIES[code[:VARIETY_COUNT].argmax()] for code in codes)
    is_verb = random.random() < VERB_PROBABILITY
    slot = random.choice(PERSON_SLOTS) if is_verb or random.random() < 0.25 else "UNK"
    if not is_verb and random.random() < RULE_PROBABILITY / (1 - VERB_PROBABILITY):
        slot = RULE_SLOT
    slot_index = SLOTS.index(slot)

    word_count = 1 if is_verb else random.choices([1, 2, 3], [14, 5, 1])[0]
    source = target = " ".join(
        _generate_word(random, alphabet, 3 if is_verb else 4) for _ in range(word_count)
    )
    for pattern, replacement in variety.rules if slot == RULE_SLOT else []:
        target = pattern.sub(replacement, target)
    target = _add_noise(random, target, alphabet)
    if is_verb:
        pronouns = [source_variety.pronouns[slot_index], variety.pronouns[slot_index]]
        if random.random() < 0.3:
            pronouns = [_generate_word(random, alphabet, 2) for _ in pronouns]
        source = f"{pronouns[0]} {source}{source_variety.suffixes[slot_index]}"
        target = f"{pronouns[1]} {target}{variety.suffixes[slot_index]}"
    if random.random() < 0.04:
        source, target = map(random.choice([str.capitalize, str.upper]), (source, target))
    if random.random() < 0.05:
        source = _add_variant(random, source, _generate_word(random, alphabet, 3))

    tags = f"<src={names[0]}> <tgt={names[1]}> <slot={slot}> "
    if is_compact:
        tags = f"{names[0]}{names[1]}{COMPACT_SLOTS[slot_index]} "
    return Example(tags, source, target, np.concatenate([codes[1], _SLOT_CODES[slot_index]]))


def encode_sample_name(name: str) -> np.ndarray:
    """Return a weighted mean of random codes of the bytes of `name`, which one attention head can compute.

    Digits and capitals weigh most, since they distinguish names such as RO-059 and RO-072.
    """
    byte_values = list(name.encode())
    weights = _NAME_BYTE_WEIGHTS[byte_values]
    return np.asarray(weights @ _NAME_BYTE_CODES[byte_values] / weights.sum())


def _choose_alphabet(random: Random) -> Alphabet:
    alphabet = random.choices(list(ALPHABET_WEIGHTS), list(ALPHABET_WEIGHTS.values()))[0]
    if random.random() < RANDOM_ALPHABET_PROBABILITY:
        start = random.choice([random.randrange(0x100, 0x7C0), random.randrange(0x800, 0x3100)])
        letters = "".join(chr(start + random.randrange(64)) for _ in range(20))
        alphabet = Alphabet(letters[:15], letters[15:])
    if random.random() < SMALL_ALPHABET_PROBABILITY:
        consonants, vowels = random.choices(alphabet.consonants, k=4), random.choices(alphabet.vowels, k=2)
        alphabet = Alphabet("".join(consonants), "".join(vowels))
    return alphabet


def _fill_pattern(random: Random, alphabet: Alphabet, pattern: str) -> str:
    return "".join(random.choice(alphabet.consonants if kind == "C" else alphabet.vowels) for kind in pattern)


def _generate_word(random: Random, alphabet: Alphabet, max_syllables: int) -> str:
    syllable_count = random.choices(range(1, max_syllables + 1), [5, 7, 4, 2][:max_syllables])[0]
    patterns = random.choices(SYLLABLE_PATTERNS, k=syllable_count)
    syllables = [_fill_pattern(random, alphabet, pattern) for pattern in patterns]
    if random.random() < REDUPLICATION_PROBABILITY:
        syllables.insert(random.randrange(syllable_count + 1), random.choice(syllables))
    return "".join(syllables)


def _add_noise(random: Random, text: str, alphabet: Alphabet) -> str:
    if random.random() < UNRELATED_TARGET_PROBABILITY:
        return _generate_word(random, alphabet, 3)
    while random.random() < RANDOM_EDIT_PROBABILITY:
        start = random.choice([random.randrange(len(text) + 1), random.randrange(len(text) + 1), len(text)])
        deleted, inserted = random.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 0), (2, 1), (1, 2), (0, 2)])
        start = max(0, min(start, len(text) - deleted))
        insertion = _fill_pattern(random, alphabet, "".join(random.choices("CV", k=inserted)))
        text = text[:start] + insertion + text[start + deleted :]
    return text


def _add_variant(random: Random, text: str, variant: str) -> str:
    first, space, rest = text.partition(" ")
    return random.choice([f"({text[:1]}){text[1:]}", f"{first}/{variant}{space}{rest}", f"{text}, {variant}"])


def _generate_names(random: Random) -> list[str]:
    """Generate the ids of a source and a target sample, which may share a prefix."""
    letters = random.choice(
        [string.ascii_uppercase] * 2
        + [string.digits + "00"] * 2
        + [string.ascii_lowercase, _COMPACT_NAMES + "_"]
    )
    prefix = "".join(random.choices(string.ascii_uppercase, k=2)) + "-" if random.random() < 0.25 else ""
    lengths = random.choices([1, 2, 3, 4, 5, 7, 10], [1, 2, 6, 2, 2, 1, 1], k=2)
    names = ["".join(random.choices(letters, k=length)) for length in lengths]
    return [
        prefix + (name.capitalize() if name.islower() and random.random() < 0.5 else name) for name in names
    ]


def _generate_rule(random: Random) -> tuple[str, str]:
    consonant, vowel = map(random.choice, ASCII)
    new_consonant, new_vowel = map(random.choice, LATIN)
    return random.choice(
        [
            (consonant, new_consonant),
            (f"{vowel}(?=[{''.join(random.sample(ASCII.consonants, 8))}])", new_vowel),
            (f"(?<=[{''.join(random.sample(ASCII.consonants, 8))}]){vowel}", random.choice("iu") + vowel),
            (f"{consonant}(?=[{''.join(random.sample(ASCII.vowels, 2))}])", new_consonant),
            (f"(?<=[{ASCII.vowels}]){consonant}", random.choice(["", new_consonant])),
            (rf"\b{consonant}", random.choice(["", new_consonant, consonant + new_consonant])),
        ]
    )


def _generate_variety(random: Random) -> Variety:
    rules = [_generate_rule(random) for _ in range(4)]
    rules.append((f"(?<=[{''.join(random.sample(ASCII.consonants, 6))}])$", random.choice(ASCII.vowels)))
    for vowel in random.sample(ASCII.vowels, 3):
        rules.append((f"(?<=..){vowel}$", _fill_pattern(random, ASCII, random.choice(["", "V", "V", "VC"]))))
    suffix_patterns = ["V", "V", "VC", "VC", "VVC", "VCV", "VCVC"]
    return Variety(
        rules=[(re.compile(pattern), replacement) for pattern, replacement in rules],
        pronouns=[_generate_word(random, LATIN, 2) for _ in PERSON_SLOTS],
        suffixes=[_fill_pattern(random, LATIN, random.choice(suffix_patterns)) for _ in PERSON_SLOTS],
    )


_COMPACT_NAMES = string.ascii_uppercase + string.digits
_VARIETIES = [_generate_variety(Random(seed)) for seed in range(VARIETY_COUNT)]
_NAME_BYTE_CODES = 1.5 * np.random.default_rng(0).standard_normal((256, NAME_CODE_SIZE))
_NAME_BYTE_WEIGHTS = np.ones(256)
_NAME_BYTE_WEIGHTS[list(string.ascii_uppercase.encode())] = 3
_NAME_BYTE_WEIGHTS[list(b"123456789")] = 9
_SLOT_CODES = 2.5 * np.eye(len(SLOTS))
