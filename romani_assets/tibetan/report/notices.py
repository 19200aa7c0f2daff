"""The notices that the CLI prints with the scores. None of them locates a line of the test."""

from collections.abc import Iterator

from romani_assets.documents.formatting import pluralize
from romani_assets.storage.layout import DEV
from romani_assets.storage.tables import Store
from romani_assets.tibetan import tables
from romani_assets.tibetan.files import DIRECTORY, NO_PACK_NOTE, StudyFiles
from romani_assets.tibetan.gold.loading import describe_skipped_files
from romani_assets.tibetan.summaries import MIN_AGREEMENT, find_disagreements

MAX_LISTED_LOCATIONS = 3


def list_notices(files: StudyFiles, store: Store) -> Iterator[str]:
    """Yield a notice for each finding in the stored tables that the user should act on or know."""
    if skipped_files := files.list_skipped_files():
        yield describe_skipped_files(skipped_files)
    [export] = store.load(tables.EXPORT).to_dict("records")
    if export["pack_from_gold"]:
        yield NO_PACK_NOTE
    if export["max_rules"] is not None:
        yield f"The export is limited to {export['max_rules']:,} botok rules. `train --defaults` resets this."
    for reason, rows in store.load(tables.SET_ASIDE).groupby("reason"):
        first = rows.head(MAX_LISTED_LOCATIONS)
        locations = "; ".join(first["file"] + ", row " + first["row"].astype(str))
        yield f"tibetan_set_aside lists {pluralize(len(rows), 'line')} as {reason}, first at {locations}."
    gold = store.load(tables.GOLD, ["partition", "tags"])
    is_tagged = gold["tags"].notna()
    if is_tagged.any() and (count := int((~is_tagged & (gold["partition"] == DEV)).sum())):
        yield f"The POS scores omit {pluralize(count, 'dev line')} in which not every word has a tag."
    for line in store.load(tables.REVIEW_CONFLICTS).to_dict("records"):
        notice = f"Reviewed {line['file']}, row {line['row']} still comes out as {line['output']}"
        other = f" See {line['contradicted_at']}: {line['contradicting_gold']}"
        yield f"{notice}: {line['reason']}.{other if line['contradicted_at'] else ''}"
    for rule in store.load(tables.MANUAL_RULES).to_dict("records"):
        effect = f"fixes {rule['words_fixed']:,} dev words and breaks {rule['words_broken']:,}."
        if rule["problem"] or rule["words_broken"] > rule["words_fixed"]:
            yield f"{DIRECTORY}/rules.txt, row {rule['row']}: {rule['problem'] or effect}"
    differing, agreement = find_disagreements(store.load(tables.PREDICTIONS))
    if agreement < MIN_AGREEMENT:
        line_count = pluralize(len(differing), "dev line")
        yield f"Stock botok differs from our segmenter on {line_count}. The report lists them."
