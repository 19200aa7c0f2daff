"""Aligns each form with its counterpart in the other sample of a pair."""

import hashlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from romani_assets.form_transfer.forms import NO_SLOT, list_accepted_variants
from romani_assets.form_transfer.preparation.canonical import CHECK, SENTENCE
from romani_assets.form_transfer.tables import ALIGNED_PAIRS, UNALIGNED_FORMS

SELECTED = "selected"
MISSING_ITEM, MISSING_SLOT = "the partner sample lacks the item", "the partner sample lacks the slot"


def align_forms(
    canonical_forms: pd.DataFrame, pairs: Mapping[str, tuple[str, str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the aligned_pairs and unaligned_forms tables."""
    forms = _add_keys(canonical_forms)
    sample_codes = dict(zip(forms["sample_id"].unique(), forms["sample"].unique(), strict=True))
    codes = {pair: [sample_codes.get(sample, -1) for sample in samples] for pair, samples in pairs.items()}
    records = [(pair, *direction) for pair in pairs for direction in (codes[pair], codes[pair][::-1])]
    directions = pd.DataFrame(records, columns=["pair", "sample", "partner"])
    directions = directions.astype({"pair": "category", "sample": "int64", "partner": "int64"})
    targets = _select_targets(forms)
    # Joins and sorts use integer codes only. The text columns are gathered once, at the end.
    rows = forms[["sample", "key"]].reset_index(names="source").merge(directions, on="sample", how="left")
    rows["partner"] = rows["partner"].fillna(-1).astype("int64")
    rows["target"] = _find_indices(targets, rows["partner"], rows["key"], "key")
    is_duplicate = forms["is_duplicate"].to_numpy()[rows["source"]]
    # The appended value is the one that the index -1 selects.
    has_duplicate_target = np.append(targets["is_duplicate"], False)[rows["target"]]
    is_aligned = (rows["target"] >= 0) & ~is_duplicate & ~has_duplicate_target

    unmatched = rows[~is_aligned]
    unaligned = forms.take(unmatched["source"].to_numpy()).assign(pair=unmatched["pair"].to_numpy(object))
    items = forms[["sample", "item"]].drop_duplicates()
    reasons = {
        "the sample is in no pair": unaligned["pair"].isna(),
        "duplicate key in this sample": unaligned["is_duplicate"],
        "duplicate key in the partner sample": has_duplicate_target[~is_aligned],
        MISSING_ITEM: _find_indices(items, unmatched["partner"], unaligned["item"], "item") < 0,
        MISSING_SLOT: unaligned["slot"] != NO_SLOT,
        "the partner has no slotless form in this place": np.ones(len(unaligned), dtype=bool),
    }
    unaligned["reason"] = np.array(list(reasons), object)[np.array(list(reasons.values())).argmax(axis=0)]
    aligned = _build_aligned_pairs(rows[is_aligned], forms, targets)
    return aligned, unaligned[UNALIGNED_FORMS.names].reset_index(drop=True)


def select_population(aligned_pairs: pd.DataFrame) -> pd.DataFrame:
    """Select the lexemes and paradigm forms that have no CHECK flag on either side."""
    return aligned_pairs[aligned_pairs["status"] == SELECTED].drop(columns="status")


def _find_indices(table: pd.DataFrame, samples: pd.Series, codes: pd.Series, column: str) -> np.ndarray:
    """Return the position in `table` of each (sample, code of `column`), or -1."""
    index = pd.Index((table["sample"].to_numpy() << 32) + table[column].to_numpy())
    return index.get_indexer(pd.Index((samples.to_numpy() << 32) + codes.to_numpy()))


def _add_keys(forms: pd.DataFrame) -> pd.DataFrame:
    """Add order-preserving codes and the alignment `key`: item and slot, or position if there is no slot."""
    forms = forms.reset_index(drop=True)
    for code, column in (("sample", "sample_id"), ("item", "item_id"), ("slot_code", "slot")):
        forms[code] = pd.factorize(forms[column], sort=True)[0]
    allows_synonyms = forms["allows_synonyms"].astype(bool)
    forms["position"] = forms["form_index"].where((forms["slot"] == NO_SLOT) & ~allows_synonyms, 1)
    forms["key"] = forms.groupby(["item", "slot_code", "position"], sort=False).ngroup()
    forms["is_check"], forms["is_sentence"] = forms["quality_flag"] == CHECK, forms["form_type"] == SENTENCE
    forms["is_duplicate"] = forms.duplicated(["sample", "key"], keep=False)
    synonyms = forms[forms["is_duplicate"] & allows_synonyms]
    forms.loc[synonyms.index, "is_duplicate"] = synonyms.duplicated(["sample", "key", "form_normalized"])
    return forms


def _select_targets(forms: pd.DataFrame) -> pd.DataFrame:
    """Return one form per sample and key, with the variants of all its synonyms in `accepted`."""
    forms = forms[~(forms["is_duplicate"] & forms["allows_synonyms"])]
    # A synonym that is under review or is a sentence is a target only if the item has no other.
    rank = forms["is_check"] + 2 * forms["is_sentence"]
    forms = forms[rank == rank.groupby([forms["sample"], forms["key"]]).transform("min")]
    forms = forms.sort_values(["sample", "key", "form_index"])
    is_first = ~forms.duplicated(["sample", "key"])
    accepted: list[list[str]] = []
    is_literal = forms["verbatim"] | forms["is_sentence"]
    columns = (forms["form_normalized"], is_literal, is_first)
    for text, literal, first in zip(*(column.tolist() for column in columns), strict=True):
        variants = [text] if literal else list_accepted_variants(text)
        if first:
            accepted.append(variants)
        else:
            accepted[-1] += [variant for variant in variants if variant not in accepted[-1]]
    return forms[is_first].assign(accepted=pd.Series(accepted, forms.index[is_first], object))


def _build_aligned_pairs(rows: pd.DataFrame, forms: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    sort_keys = [forms[name].to_numpy()[rows["source"]] for name in ("slot_code", "form_index", "item")]
    rows = rows.take(np.lexsort([*sort_keys, rows["sample"].to_numpy(), rows["pair"].cat.codes.to_numpy()]))

    def gather_source(column: str) -> np.ndarray:
        return forms[column].to_numpy()[rows["source"]]

    def gather_target(column: str) -> np.ndarray:
        return targets[column].to_numpy()[rows["target"]]

    identity = {
        "source_sample": gather_source("sample_id"),
        "target_sample": gather_target("sample_id"),
        "item_id": gather_source("item_id"),
        "slot": gather_source("slot"),
        "source_index": gather_source("form_index"),
    }
    keys = map("{}\x1f{}\x1f{}\x1f{}\x1f{}".format, *(v.tolist() for v in identity.values()), strict=True)
    # The prefix prevents a spreadsheet from parsing the id as a number.
    row_ids = ["r" + hashlib.blake2b(key.encode(), digest_size=8).hexdigest() for key in keys]
    is_sentence = gather_source("is_sentence") | gather_target("is_sentence")
    is_check = gather_source("is_check") | gather_target("is_check")
    columns = identity | {
        "row_id": np.array(row_ids, dtype=object),
        "pair": rows["pair"].to_numpy(dtype=object),
        "source_form": gather_source("form_normalized"),
        "target_form": gather_target("form_normalized"),
        "accepted": gather_target("accepted"),
        "form_type": np.where(is_sentence, SENTENCE, gather_source("form_type")),
        "target_index": gather_target("form_index"),
        "status": np.array([SELECTED, "check", "sentence"], dtype=object)[np.where(is_sentence, 2, is_check)],
    }
    return pd.DataFrame({name: columns[name] for name in ALIGNED_PAIRS.names})
