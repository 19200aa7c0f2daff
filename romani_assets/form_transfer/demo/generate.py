"""Writes the demo's inputs, with the kinds of error that real exports have."""

import itertools
from pathlib import Path
from random import Random
from typing import NamedTuple

from romani_assets.form_transfer.demo.dialects import Dialect, generate_noun, generate_stem
from romani_assets.storage.atomic import write_text
from romani_assets.tabular.spreadsheets import format_csv

DEMO_ITEMS, DEMO_PAIRS = 320, 3

_EXPORT_HEADER = "sample_id item_id gold_variety gold_variety_broad romani_phrase meaning"
_CORRECTIONS_HEADER = (
    "correction_id sample_id item_id old new error_type reason confidence verified verified_note"
)
_REVIEWS_HEADER = "review_id sample_id item_id source_cell form_index form slot decision note"

_PROTOCOL = """\
# A synthetic study: seeded sound laws made every form, and none of them is real Romani.
name = "synthetic demo"
synthetic = true

[pairs]
{pairs}

[lora]
backbone = "tiny"
"""


class _Item(NamedTuple):
    kind: str
    words: tuple[str, ...]
    vowel: str = ""


def _generate_items(random: Random, count: int) -> list[_Item]:
    items: list[_Item] = []
    stems: set[str] = set()
    while len(items) < count:
        stem = generate_stem(random, random.choice((1, 1, 2)))
        if stem in stems:
            continue
        stems.add(stem)
        kind = random.choices(("verb", "noun", "sentence", "duplicate"), (33, 58, 5, 4))[0]
        if kind == "duplicate" and items:
            # Two meanings with one word: duplicate examples, which the audit must detect.
            items.append(random.choice(items[-50:]))
        elif kind == "sentence":
            words = tuple(generate_noun(random, generate_stem(random, 1)) for _ in range(3))
            items.append(_Item(kind, words))
        elif kind == "verb":
            items.append(_Item(kind, (stem,), random.choice("eea")))
        else:
            items.append(_Item("noun", (generate_noun(random, stem),)))
    return items


def _generate_cell(random: Random, dialect: Dialect, item: _Item) -> str:
    loan = generate_stem(random, 2) if random.random() < 0.05 else None
    if item.kind == "verb":
        return "\\".join(dialect.conjugate_verb(f"{loan}in" if loan else item.words[0], item.vowel))
    if item.kind == "sentence":
        return " ".join(["me", *map(dialect.apply_laws, item.words)]).capitalize() + "."
    word = generate_noun(random, loan, is_loan=True) if loan else dialect.apply_laws(item.words[0])
    if random.random() < 0.02:
        word += "/" + generate_noun(random, generate_stem(random, 1), is_loan=True)
    return word


class _ErrorInjector:
    """Corrupts a few cells, and collects the tables of corrections and reviews that fix some of them."""

    def __init__(self) -> None:
        self.corrections, self.reviews = [_CORRECTIONS_HEADER.split()], [_REVIEWS_HEADER.split()]

    def corrupt_cell(self, random: Random, sample: str, item: str, cell: str) -> str:
        if random.random() < 0.5:
            cell = cell.replace("\u0259", "\u01dd")
        draw = random.random()
        if draw < 0.025 and cell.count("o") == 1:
            verified = "yes" if random.random() < 0.8 else "no"
            correction = [f"c{len(self.corrections)}", sample, item, "0", "o", "typo"]
            self.corrections.append([*correction, "synthetic: zero for o", "high", verified, ""])
            return cell.replace("o", "0")
        if draw > 0.975 and "\\tu " in cell:
            cell = cell.replace("\\tu ", random.choice(("\\", "\\me ")))
            decision = random.choice(("accept", "accept", "exclude", "pending", None))
            if decision:
                edit = ["tu " + cell.split("\\")[1].split()[-1], "2SG"] if decision == "accept" else ["", ""]
                review = [f"r{len(self.reviews)}", sample, item, cell, "2", *edit, decision]
                self.reviews.append([*review, "synthetic: the pronoun is missing or wrong"])
        return cell


def _list_pairs(count: int) -> list[tuple[int, int]]:
    """List disjoint pairs up to DEMO_PAIRS, and otherwise all pairs of the fewest possible samples."""
    if count <= DEMO_PAIRS:
        return [(2 * pair + 1, 2 * pair + 2) for pair in range(count)]
    all_pairs = ((low, high) for high in itertools.count(2) for low in range(1, high))
    return list(itertools.islice(all_pairs, count))


def write_demo(data_directory: Path, items: int = DEMO_ITEMS, pairs: int = DEMO_PAIRS, seed: int = 1) -> None:
    """Write a study with `items` items and `pairs` pairs. The output is deterministic in the arguments."""
    inventory = _generate_items(Random(f"{seed}-items"), items)
    numbers = _list_pairs(pairs)
    injector = _ErrorInjector()
    for number in sorted(set(itertools.chain(*numbers))):
        sample, random = f"syn{number}", Random(f"{seed}-sample-{number}")
        dialect = Dialect.from_random(random)
        variety, group = f"Synthetic {number}", f"Synthetic group {(number + 1) // 2}"
        rows = [_EXPORT_HEADER.split()]
        for item_id, item in enumerate(inventory, 1):
            if random.random() > 0.02:
                cell = _generate_cell(random, dialect, item)
                cell = injector.corrupt_cell(random, sample, str(item_id), cell)
                rows.append([sample, str(item_id), variety, group, cell, f"synthetic {item.kind} {item_id}"])
        write_text(data_directory / "raw" / f"{sample}_items.csv", format_csv(rows))
    write_text(data_directory / "corrections.csv", format_csv(injector.corrections))
    write_text(data_directory / "reviews.csv", format_csv(injector.reviews))
    lines = (f'syn{a}-syn{b} = ["syn{a}", "syn{b}"]' for a, b in numbers)
    write_text(data_directory / "protocol.toml", _PROTOCOL.format(pairs="\n".join(lines)))
