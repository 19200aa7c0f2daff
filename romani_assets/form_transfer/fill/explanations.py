"""The source forms and sound correspondences that support each prediction."""

from collections import Counter

import numpy as np
import pandas as pd

from romani_assets.form_transfer.fill.form_table import FormTable
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.fill.pivots import align_words

_SOURCE_COUNT = 3
_MIN_COGNACY = 0.5

# (source symbol, target label), where the source of an insertion at an edge is "".
type _Change = tuple[str, str]


def explain_predictions(model: MultiSource, sources: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `predictions` with the list columns `sources` and `correspondences`.

    `sources` has the nearest samples' forms that are cognate with the prediction, as "sample: form".
    `correspondences` has the changes from the first of them, as "x → y (3 items)" with the training support.
    """
    table = FormTable(sources, model.alphabet, model.samples)
    samples, forms = table.frame["sample_id"].tolist(), table.frame["form"].tolist()
    texts = [model.alphabet.encode(form) for form in predictions["prediction"]]
    source_lists: list[list[str]] = [[] for _ in texts]
    change_lists: list[list[str]] = [[] for _ in texts]
    for target, (indices, cases) in model.build_queries(table, predictions).items():
        case, rank = np.nonzero(cases.sources >= 0)
        owners, entries = indices[case].tolist(), cases.sources[case, rank].tolist()
        changes = _list_changes(model, table.get_texts(entries), [texts[index] for index in owners])
        supports: dict[int, Counter[_Change]] = {}
        for index, entry, entry_changes in zip(owners, entries, changes, strict=True):
            if entry_changes is None or len(source_lists[index]) == _SOURCE_COUNT:
                continue
            source_lists[index].append(f"{samples[entry]}: {forms[entry]}")
            if len(source_lists[index]) == 1 and entry_changes:
                if (source := table.samples[entry]) not in supports:
                    supports[source] = _count_changes(model, source, target)
                change_lists[index] = [_format_change(model, c, supports[source][c]) for c in entry_changes]
    columns = {"sources": source_lists, "correspondences": change_lists}
    return predictions.join(pd.DataFrame(columns, predictions.index, dtype=object))


def _list_changes(model: MultiSource, lefts: list[str], rights: list[str]) -> list[list[_Change] | None]:
    """Return the distinct changes of each pair of words, or None if it is not cognate."""
    if not lefts:
        return []
    ids, _, _, cognacy = align_words(lefts, rights, model.aligner, model.labels)
    labels = (model.labels.texts[index] for index in ids.tolist())
    changes: list[list[_Change] | None] = []
    for left, right, probability in zip(lefts, rights, cognacy, strict=True):
        columns = dict.fromkeys((symbol, next(labels)) for symbol in ["", *left, ""])
        is_cognate = probability >= _MIN_COGNACY or left == right
        changes.append([column for column in columns if column[0] != column[1]] if is_cognate else None)
    return changes


def _count_changes(model: MultiSource, source: int, target: int) -> Counter[_Change]:
    """Count the training items in which sample `source` has each change to sample `target`."""
    table = model.table
    targets = np.flatnonzero(table.samples == target)
    entries = table.list_entries(table.rows[targets])
    case, rank = np.nonzero((entries >= 0) & (table.samples[entries] == source))
    changes = _list_changes(model, table.get_texts(entries[case, rank]), table.get_texts(targets[case]))
    items = table.row_items[table.rows[targets[case]]].tolist()
    votes = {(item, change) for item, each in zip(items, changes, strict=True) for change in each or ()}
    return Counter(change for _, change in votes)


def _format_change(model: MultiSource, change: _Change, support: int) -> str:
    source, target = (model.alphabet.decode(text) or "∅" for text in change)
    return f"{source} → {target} ({support} item{'' if support == 1 else 's'})"
