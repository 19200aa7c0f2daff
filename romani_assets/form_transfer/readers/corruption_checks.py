"""Detects letters and ids that were corrupted when a spreadsheet saved the file."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd
import webencodings

from romani_assets.errors import Problem
from romani_assets.form_transfer.readers.validation import add_problems
from romani_assets.tabular.coerced_ids import explain_coerced_ids

# UTF-8 that was decoded as a Windows code page and saved again: č, š, ž, ć, ř, ə, ǝ, á, é, í, ó, ú, ñ.
_MOJIBAKE = "Ä[\x8d\u0164‡]|[Å\u0139][¡¾™\u02c7\u013e]|É™|Ç[\x9d\u0165]|Ã[¡©³º±]|\u0102[\u02c7©\u0142\u015f]"
_REPLACED_LETTER = r"\?[^\W\d_]"


def _check_mojibake(table: pd.DataFrame, column: str, problems: list[Problem]) -> None:
    message = (
        f"{{{column}!r}} looks like UTF-8 that was opened in a legacy code page and saved again. "
        "Go back to the original, and import it as UTF-8."
    )
    add_problems(table[table[column].str.contains(_MOJIBAKE)].drop_duplicates("file"), message, problems)


def check_cell_encoding(
    cells: pd.DataFrame, is_text_file: bool, code_page: str | None, problems: list[Problem]
) -> None:
    """Report one file's mojibake, and `?` before a letter if all its cells fit `code_page` or ASCII."""
    _check_mojibake(cells, "romani_phrase", problems)
    suspects = cells[cells["romani_phrase"].str.contains(_REPLACED_LETTER)]
    if suspects.empty or not is_text_file:
        return
    text = "".join(cells["romani_phrase"])
    codec = webencodings.lookup(code_page).codec_info.name if code_page else "ascii"
    if text.encode(codec, "ignore").decode(codec) == text:
        message = (
            f"{{romani_phrase!r}} has ? for a letter ({len(suspects)} such cells): the file was probably "
            "saved in a code page that lacks the letter. Go back to the original, and save it as UTF-8. "
            "If the marks are intended, save it as xlsx."
        )
        add_problems(suspects.head(1), message, problems)


def check_edit_encoding(table: pd.DataFrame, before: str, after: str, problems: list[Problem]) -> None:
    """Report corrupted letters in the column `after` of corrections or reviews, which replaces `before`."""
    _check_mojibake(table, after, problems)
    replaces_letter = table[after].eq("?") & table[before].str.fullmatch(r"\w")
    is_suspect = table[after].str.contains(_REPLACED_LETTER) | replaces_letter
    message = (
        f"{after} is {{{after}!r}}: the file was probably saved in a code page that lacks a letter. "
        "Type the letter again (ʔ for a glottal stop), and save the file as UTF-8 or xlsx."
    )
    add_problems(table[is_suspect & ~table[before].str.contains("?", regex=False)], message, problems)


def check_coerced_ids(cells: pd.DataFrame, pairs: Iterable[tuple[str, str]], problems: list[Problem]) -> None:
    """Report ids such as 7 where the partner sample has 007, or a second 1.1 where it has 1.10."""
    counts = {sample: Counter(items.tolist()) for sample, items in cells.groupby("sample_id")["item_id"]}
    for pair in pairs:
        for sample, partner in (pair, pair[::-1]):
            items, partner_items = counts.get(sample, Counter()), counts.get(partner, Counter())
            unexpected = (item for item, count in items.items() if count > partner_items[item])
            missing = partner_items.keys() - items.keys()
            if missing and (hints := explain_coerced_ids(unexpected, missing)):
                row = cells[(cells["sample_id"] == sample) & cells["item_id"].isin(hints)].iloc[-1]
                item = row["item_id"]
                message = f"item {item} has no partner in {partner}, one of {len(hints)} such id(s)."
                problems.append(Problem(row["file"], int(row["row"]), f"{message} {hints[item]}"))
                break
