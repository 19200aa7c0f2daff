"""Synthetic inputs for the report, built without the orchestrator."""

import random
from contextlib import contextmanager
from itertools import combinations, permutations
from unittest import mock

import pandas as pd

from romani_assets.form_transfer.evaluation.error_analysis import classify_errors
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions
from romani_assets.form_transfer.evaluation.overlap import add_overlap_columns
from romani_assets.form_transfer.evaluation.scoring import score_outputs
from romani_assets.form_transfer.evaluation.summaries import evaluate_predictions
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.run import OPTIONAL_TABLES, REQUIRED_TABLES
from romani_assets.storage.files import compute_fingerprint

OPTIONS = ScoringOptions()
PARAMETERS = {
    ("lora_shared", None): 1000,
    ("lora_specialized", None): 2000,
    ("lora_shared_matched", None): 2000,
}
CONTROLS = {
    "copy_source": lambda source, target, rng: source,
    "source_blind": lambda source, target, rng: "aaa",
}


@contextmanager
def skip_figure_rendering():
    """Build each figure but write a placeholder, for tests that read none. Also works as a decorator."""

    def write_placeholder(figure, file, format, **options):
        file.write("<svg/>" if format == "svg" else b"placeholder")

    with mock.patch("matplotlib.figure.Figure.savefig", write_placeholder):
        yield


def make_noisy_system(error_rate):
    """Return a system that copies the source with probability `error_rate`, and is correct otherwise."""
    return lambda source, target, rng: source if rng.random() < error_rate else target


def generate_forms(samples="ABC", item_count=80, related=True):
    """Return each sample's forms by item. Related samples differ in their last letter."""
    rng = random.Random(1)

    def generate_stem():
        return "".join(rng.choice("kptsmnrlčš") + rng.choice("aaeiouə") for _ in range(3))

    stems = [generate_stem() for _ in range(item_count)]
    return {
        sample: [stem + chr(ord("a") + index % 26) if related else generate_stem() for stem in stems]
        for index, sample in enumerate(samples)
    }


def make_protocol(forms, **settings):
    pairs = {f"P{index}": samples for index, samples in enumerate(combinations(forms, 2))}
    return Protocol(**{"name": "study", "pairs": pairs} | settings)


def make_rows(protocol, forms, partitions=("train", "dev")):
    """Return audited rows. Items take the `partitions` in rotation."""
    records = [
        (
            compute_fingerprint(a, b, item),
            pair,
            a,
            b,
            str(item),
            source,
            target,
            [target],
            partitions[item % len(partitions)],
        )
        for pair, samples in protocol.pairs.items()
        for a, b in permutations(samples)
        for item, (source, target) in enumerate(zip(forms[a], forms[b], strict=True))
    ]
    columns = "row_id pair source_sample target_sample item_id source_form target_form accepted partition"
    rows = pd.DataFrame(records, columns=columns.split())
    return rows.assign(slot="UNK", form_type="lexeme", source_index=1, target_index=1)


def make_outputs(rows, systems, seeds=(1, 2, 3)):
    rows, rng, records = rows[rows["partition"] != "train"], random.Random(2), []
    for system, predict in systems.items():
        for seed in seeds if system.startswith("lora") else [None]:
            for row_id, source, target in rows[["row_id", "source_form", "target_form"]].to_numpy():
                records.append(
                    (row_id, system, seed, predict(source, target, rng), None if seed is None else False)
                )
    outputs = pd.DataFrame(records, columns=["row_id", "system", "seed", "prediction", "degenerate"])
    return outputs.astype({"seed": "Int64"}).assign(
        backbone=None, covered=None, confidence=None, alternatives=None
    )


def make_tables(rows, outputs):
    """Score `outputs`, and return every table that the report reads. Those of no interest here are empty."""
    is_train = rows["partition"] == "train"
    scored = score_outputs(add_overlap_columns(rows[~is_train], rows[is_train]), outputs, OPTIONS)
    sizes = rows.groupby(["pair", "partition"]).agg(n_rows=("row_id", "size"), n_items=("item_id", "nunique"))
    items = rows[["item_id", "partition"]].drop_duplicates()
    check = {"boundary": "train/dev", "kind": "shared_item", "passed": True, "n_excluded_items": 0}
    return {table.name: table.empty() for table in (*REQUIRED_TABLES, *OPTIONAL_TABLES)} | {
        "corrected_forms": items.assign(meaning="gloss " + items["item_id"]),
        "aligned_pairs": rows.assign(status="selected"),
        "item_splits": items,
        "audited_rows": rows,
        "audit_pass": sizes.reset_index(),
        "audit_checks": pd.DataFrame([check]),
        "predictions": scored,
        "answer_kinds": classify_errors(scored, OPTIONS),
        **evaluate_predictions(scored, OPTIONS, PARAMETERS)._asdict(),
    }


def make_study(systems, forms=None, partitions=("train", "dev"), seeds=(1, 2, 3), **settings):
    """Return a protocol, and the tables of the two controls and `systems`."""
    forms = forms or generate_forms()
    protocol = make_protocol(forms, **settings)
    rows = make_rows(protocol, forms, partitions)
    return protocol, make_tables(rows, make_outputs(rows, CONTROLS | systems, seeds))
