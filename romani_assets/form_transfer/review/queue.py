"""Selects the forms for the review queue, with the reasons and the context for each."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from romani_assets.form_transfer.forms import NO_SLOT
from romani_assets.form_transfer.preparation.alignment import MISSING_ITEM, MISSING_SLOT, align_forms
from romani_assets.form_transfer.preparation.canonical import CHECK
from romani_assets.form_transfer.preparation.cells import split_cells
from romani_assets.form_transfer.preparation.reviews import ACCEPT, FORM_KEY, PENDING, find_stale_reviews
from romani_assets.form_transfer.review.corpus import Corpus
from romani_assets.form_transfer.review.slots import suggest_slots
from romani_assets.form_transfer.review.typo_detection import detect_typos

STALE, SUSPECT, TYPO, UNALIGNED = "stale review", "suspect form", "suspected typo", "unaligned"

# The label of a form in the forms table, the kind of finding, and its description.
type Finding = tuple[int, str, str]


@dataclass(frozen=True)
class ReviewQueue:
    """`orphaned_reviews` are stale reviews whose form no longer exists, so no decision replaces them."""

    rows: pd.DataFrame
    orphaned_reviews: pd.DataFrame
    omitted_sealed_count: int


def build_queue(
    corpus: Corpus,
    suspects: pd.DataFrame | None = None,
    sealed_items: Collection[str] = (),
    include_sealed: bool = False,
) -> ReviewQueue:
    """Queue each form once, under the most urgent of its findings.

    `suspects` has the columns sample_id, item_id, form_index, expected_form and score; a higher score is more
    suspect. Forms of `sealed_items` are omitted, or marked in the column `sealed` if `include_sealed`.
    """
    reviews = corpus.inputs.reviews
    stale = find_stale_reviews(corpus.corrected_forms, reviews)
    current = reviews[reviews["applies"]].drop(stale.index).rename(columns={"slot": "reviewed_slot"})
    current = current[[*FORM_KEY, "review_id", "decision", "form", "reviewed_slot", "note"]]
    forms = corpus.canonical_forms.merge(current, how="left", on=[*FORM_KEY, "review_id"]).fillna("")
    labels = forms[[*FORM_KEY, "form_normalized"]].reset_index(names="label")
    if suspects is None:
        suspects = labels.head(0).assign(expected_form="", score=0.0)
    suspects = suspects[[*FORM_KEY, "expected_form", "score"]].merge(labels, on=FORM_KEY)
    suspects = suspects.sort_values("score", ascending=False, kind="stable")
    expected_forms = dict(suspects.drop_duplicates("label")[["label", "expected_form"]].to_numpy())

    pending = forms["review_id"][forms["decision"] == PENDING]
    findings = chain(
        _find_stale(stale.merge(labels, on=FORM_KEY)),
        ((label, PENDING, f"review {review} left it pending") for label, review in pending.items()),
        ((label, SUSPECT, f"the other samples suggest {form}") for label, form in expected_forms.items()),
        _find_flagged(forms),
        ((label, TYPO, reason) for label, reason in sorted(detect_typos(forms), key=lambda typo: typo[0])),
        _find_unaligned(corpus, forms, labels),
    )
    summaries = pd.DataFrame(findings, columns=["label", "kind", "why"]).drop_duplicates()
    summaries = summaries.groupby("label", sort=False).agg({"kind": "first", "why": "; ".join})
    rows = forms.loc[summaries.index].assign(kind=summaries["kind"], why=summaries["why"])
    is_used = rows["sample_id"].isin(corpus.protocol.samples or set(forms["sample_id"]))
    is_open = (is_used | (rows["kind"] == SUSPECT)) & (rows["decision"] != ACCEPT)
    rows = rows[rows["kind"].isin([STALE, PENDING]) | is_open]
    is_sealed = rows["item_id"].isin(list(sealed_items))
    rows = rows.assign(
        expected_form=[expected_forms.get(label, "") for label in rows.index],
        sealed=is_sealed.map({True: "yes", False: ""}),
    )
    visible = rows if include_sealed else rows[~is_sealed]
    is_orphaned = ~pd.MultiIndex.from_frame(stale[FORM_KEY]).isin(pd.MultiIndex.from_frame(forms[FORM_KEY]))
    return ReviewQueue(_add_context(corpus, forms, visible), stale[is_orphaned], len(rows) - len(visible))


def _find_stale(reviews: pd.DataFrame) -> Iterator[Finding]:
    columns = ["label", "review_id", "decision", "form", "slot", "note", "cause"]
    for label, review_id, decision, form, slot, note, cause in reviews[columns].to_numpy():
        content = " ".join(filter(None, [decision, form, slot, note and f"({note})"]))
        yield label, STALE, f"review {review_id} said {content}, but {cause.removesuffix('.')}"


def _find_flagged(forms: pd.DataFrame) -> Iterator[Finding]:
    flagged = forms[(forms["quality_flag"] == CHECK) & (forms["decision"] != PENDING)]
    for label, slot in flagged[["slot"]].itertuples():
        reason = "no known pronoun" if slot == NO_SLOT else f"another form of the cell is {slot} too"
        yield label, CHECK, reason


def _find_unaligned(corpus: Corpus, forms: pd.DataFrame, labels: pd.DataFrame) -> Iterator[Finding]:
    """Yield the unaligned forms. A gap in one sample is represented by only one of its partners' forms."""
    pairs = corpus.protocol.pairs
    unaligned = align_forms(forms, pairs)[1].dropna(subset="pair")
    unaligned = unaligned.merge(labels, on=[*FORM_KEY, "form_normalized"])
    # Accepting any of the forms that face a gap acknowledges the gap, so accepted forms come first.
    unaligned["is_open"] = forms["decision"].to_numpy()[unaligned["label"]] != ACCEPT
    seen_gaps = set()
    rows = unaligned.sort_values(["is_open", "label"])
    columns = ["label", "pair", "sample_id", "item_id", "slot", "reason"]
    for label, pair, sample, item, slot, reason in rows[columns].to_numpy():
        if reason in (MISSING_ITEM, MISSING_SLOT):
            gap = (pairs[pair][pairs[pair][0] == sample], item, slot if reason == MISSING_SLOT else None)
            if gap in seen_gaps:
                continue
            seen_gaps.add(gap)
        yield label, UNALIGNED, f"unaligned in {pair}: {reason}"


def _add_context(corpus: Corpus, forms: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Add the cell and the partners' forms, and prefill `form` and `slot` with what `accept` would set."""
    suggestions = suggest_slots(forms)
    slots = [
        reviewed or suggestions.get(label) or ("" if current == NO_SLOT else current)
        for label, reviewed, current in rows[["reviewed_slot", "slot"]].itertuples()
    ]
    cell_key = ["sample_id", "item_id", "file", "row"]
    cells = corpus.corrected_forms[corpus.corrected_forms["item_id"].isin(rows["item_id"])]
    # Several cells share a row where a segmented wide table lists synonyms, so the form index is needed too.
    cells = split_cells(cells).drop_duplicates([*cell_key, "form_index"]).set_index([*cell_key, "form_index"])
    rows = rows.join(cells["cell"].rename("source_cell"), on=[*cell_key, "form_index"]).assign(
        current_slot=rows["slot"],
        slot=slots,
        form=rows["form"].where(rows["form"] != "", rows["form_raw"]),
        decision="",
    )
    return rows.assign(partner_forms=_format_partner_forms(corpus, forms, rows))


def _format_partner_forms(corpus: Corpus, forms: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """Format each partner's form of the row's slot or else all its forms of the item.

    A sample that is in no pair has all other samples that have the item as partners.
    """
    partners: dict[str, list[str]] = defaultdict(list)
    for first, second in corpus.protocol.pairs.values():
        partners[first].append(second)
        partners[second].append(first)
    forms_by_item: dict[str, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    relevant = forms.loc[forms["item_id"].isin(rows["item_id"]), ["sample_id", "item_id", "slot", "form_raw"]]
    for sample, item, slot, text in relevant.to_numpy():
        forms_by_item[item][sample].append((slot, text))

    def format_forms(sample: str, item: str, slot: str) -> Iterator[str]:
        for partner in partners[sample] or [other for other in forms_by_item[item] if other != sample]:
            candidates = forms_by_item[item].get(partner, [])
            texts = [text for other, text in candidates if other == slot] or [text for _, text in candidates]
            yield f"{partner}: {' | '.join(texts) or '(none)'}"

    return ["; ".join(format_forms(*cell)) for cell in rows[["sample_id", "item_id", "slot"]].to_numpy()]
