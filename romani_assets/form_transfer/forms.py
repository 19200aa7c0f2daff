"""Text operations on forms: splitting cells, normalization, accepted variants, slots and segments."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product

SLOTS = ("1SG", "2SG", "3SG", "1PL", "2PL", "3PL")
NO_SLOT = "UNK"
SLOT_SPELLINGS = {slot.lower(): slot for slot in (*SLOTS, NO_SLOT)}

# The input layouts, as the `layout` column of raw_exports names them.
EXPORT, WIDE, LINGPY, UNIMORPH, CLDF = "export", "wide", "lingpy", "unimorph", "cldf"

MAX_FORM_LENGTH = 1000
MAX_VARIANTS = 256
MAX_LEXEME_WORDS = 2

_PRONOUNS = ("me", "tu", "vov vo vou voj ov ou oj jov joj", "amen ame", "tumen tume", "von on jon")
ROMANI_PRONOUNS = {word: slot for slot, words in zip(SLOTS, _PRONOUNS, strict=True) for word in words.split()}

SENTENCE_PUNCTUATION = '.,;:!?…"“”„‟«»'

# Cyrillic and Greek letters, each with the Latin letter that it looks like.
HOMOGLYPHS = dict(zip("аеорсухіјѕкмтнвёәονικρ", "aeopcyxijskmthbëəovikp", strict=True))

# `NA`, `nan`, `null` and `ø` are words in some languages. `XXX` is ASJP's missing value.
_PLACEHOLDER = re.compile(r"[\s?\-\u2010-\u2015\u2212∅Ø_.…*/()\[\]]+|0|XXX|(?i:n/a|n\.a\.)")
_HOMONYM_INDEX = re.compile(r" \([1-9]\)(?= |,|$)")
_VARIANT_NOTATION = re.compile(r"[(/,]| ~ ")
# These separators do not count inside parentheses.
_ALTERNATIVE_SEPARATOR = re.compile(r"(?:,| [/~] )(?![^()]*\))")
_SYNONYM_SEPARATOR = re.compile(r"(?:[,;\n]| [/~] )(?![^()]*\))")
_OPTIONAL_PART = re.compile(r"\(([^()]*)\)")
_SENTENCE_END = re.compile(r"\w[.!?]$")
_ASJP_CODE = re.compile(r'[pbfvmw8tdszcnrlSZCjT5ykgxNqXh7L4G!ieE3auo~$*"%, ]+')
_ASJP_MARKER = re.compile(r"\w\w[~$]|[a-z][A-Z34578]")


def is_placeholder(text: str) -> bool:
    """Return whether `text` marks a missing value, as `?`, `-` and `∅` do."""
    return _PLACEHOLDER.fullmatch(text) is not None


def split_cell(cell: str, separator: str = "\\") -> list[str]:
    """Split `cell` into its non-empty forms."""
    return [form for part in cell.split(separator) if (form := part.strip())]


def split_synonyms(cell: str) -> list[str]:
    """Split a list such as `kher, čher` or `vast ~ vas`. A sentence is returned whole."""
    forms = [form for part in _SYNONYM_SEPARATOR.split(cell) if (form := part.strip())]
    if len(forms) > 1 and (_SENTENCE_END.search(cell) or max(map(count_words, forms)) > MAX_LEXEME_WORDS):
        return [cell]
    return forms


def split_forms(cell: str, layout: str, verbatim: bool) -> tuple[list[str], bool]:
    """Return the forms of a cell, and whether they are a paradigm rather than synonyms."""
    if not verbatim and (layout == EXPORT or "\\" in cell):
        forms = split_cell(cell)
        return forms, len(forms) > 1
    return split_synonyms(cell) if layout == WIDE else split_cell(cell, " ~ "), False


def normalize_form(form: str, verbatim: bool = False) -> str:
    """Return NFC text without homonym indices such as `(2)`; unless `verbatim`, also fold case and spaces."""
    form = unicodedata.normalize("NFC", form)
    if not verbatim:
        # str.lower maps U+0130 to two code points, of which the second is a combining dot.
        form = " ".join(form.replace("\u0130", "i").lower().replace("\u01dd", "\u0259").split())
        form = unicodedata.normalize("NFC", form)
    return _HOMONYM_INDEX.sub("", form) if "(" in form else form


def count_words(form: str) -> int:
    """Count the space-separated tokens that contain a letter or digit."""
    return sum(any(map(str.isalnum, word)) for word in form.split())


def _expand_variants(form: str) -> Iterator[str]:
    for alternative in _ALTERNATIVE_SEPARATOR.split(form):
        # Splitting on a capturing group puts the optional parts at odd indices.
        parts = _OPTIONAL_PART.split(alternative)
        for choice in product(*([*p.split("/"), ""] if i % 2 else [p] for i, p in enumerate(parts))):
            words = [[w for w in word.split("/") if w] or [word] for word in "".join(choice).split()]
            yield from map(" ".join, product(*words))


def bound_variant_count(text: str) -> int:
    """Return an upper bound on the number of variants: each notation character at most doubles it."""
    return 1 << sum(map(text.count, "(/,~"))


def has_too_many_variants(form: str) -> bool:
    """Return whether `form` expands to more than MAX_VARIANTS variants."""
    return any(True for _ in islice(_expand_variants(form), MAX_VARIANTS, None))


def describe_exceeded_limit(cell: str, verbatim: bool) -> str:
    """Return a message if `cell` exceeds a limit. Sentences and `verbatim` cells have none on variants."""
    if len(cell) <= MAX_FORM_LENGTH and bound_variant_count(cell) <= MAX_VARIANTS:
        return ""
    forms = [cell] if verbatim else split_cell(cell)
    if max(map(len, forms), default=0) > MAX_FORM_LENGTH:
        return f"a form is longer than the limit of {MAX_FORM_LENGTH:,} characters. Shorten it."
    expanded = (form for form in forms if len(forms) > 1 or count_words(form) <= MAX_LEXEME_WORDS)
    if not verbatim and any(map(has_too_many_variants, expanded)):
        return f"a form has more than the limit of {MAX_VARIANTS} readings. Write fewer ( ) and /."
    return ""


def list_accepted_variants(form: str) -> list[str]:
    """Return `form`, followed by each expansion of `a/b`, `(v)` and whole alternatives."""
    if not _VARIANT_NOTATION.search(form):
        return [form]
    variants = filter(None, islice(_expand_variants(form), MAX_VARIANTS))
    return list(dict.fromkeys([form, *(unicodedata.normalize("NFC", text) for text in variants)]))


def infer_slot(form: str, pronouns: Mapping[str, str]) -> str:
    """Return the slot on which the variants of the first word agree, or NO_SLOT."""
    first_word = form.partition(" ")[0]
    if first_word in pronouns:
        return pronouns[first_word]
    variants = (variant.strip(SENTENCE_PUNCTUATION + "()") for variant in list_accepted_variants(first_word))
    slots = {pronouns[variant] for variant in variants if variant in pronouns}
    return slots.pop() if len(slots) == 1 else NO_SLOT


def parse_segments(text: str) -> list[str]:
    """Split space-separated segments. CLTS's `source/target` gives the target; alignment gaps are dropped."""
    segments = (token.rpartition("/")[2] for token in text.split())
    return [segment for segment in segments if segment not in ("", "-", "∅", "(", ")")]


def is_segmented(cells: Iterable[str]) -> bool:
    """Return whether `cells` hold segments: most have several tokens, and most tokens are one letter."""
    tokenized = [cell.split() for cell in cells if cell and not is_placeholder(cell)]
    tokens = [token for cell in tokenized for token in cell]
    letter_counts = (sum(unicodedata.category(c) in ("Ll", "Lu", "Lo") for c in token) for token in tokens)
    is_split = sum(len(cell) > 1 for cell in tokenized) > 0.6 * len(tokenized)
    return is_split and sum(count <= 1 for count in letter_counts) > 0.6 * len(tokens)


def is_asjp_code(forms: Iterable[str]) -> bool:
    """Return whether nearly all `forms` use ASJP's alphabet, and some have its special symbols."""
    distinct = {form for form in forms if form and not is_placeholder(form)}
    valid = list(filter(_ASJP_CODE.fullmatch, distinct))
    marked_count = sum(1 for form in valid if _ASJP_MARKER.search(form))
    return len(valid) >= 0.98 * len(distinct) and marked_count > 0.03 * len(distinct)
