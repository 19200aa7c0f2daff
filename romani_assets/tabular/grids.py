"""Loads a CSV, TSV or xlsx file, and splits it at its header row into numbered rows of text."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from romani_assets.errors import InputError, Problem
from romani_assets.storage.files import read_text
from romani_assets.tabular.workbooks import MAX_ROWS, TOO_MANY_ROWS, Row, Sheet, is_workbook, read_sheets

MAX_HEADER_ROW = 50

_DELIMITERS = ",;\t|"
_ENCODING_REMEDY = (
    ', or name its code page at the top of protocol.toml, such as encoding = "windows-1250" '
    '(Central Europe) or "windows-1252" (Western Europe)'
)

type HeaderScorer = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Grid:
    """A header with the `rows` below it and the `preamble` above it. It has a `sheet` or a `delimiter`."""

    location: str
    header: list[str] = field(default_factory=list)
    header_row: int = 1
    rows: list[Row] = field(default_factory=list)
    preamble: list[Row] = field(default_factory=list)
    sheet: Sheet | None = None
    delimiter: str | None = None


def label_sheets(grids: list[Grid]) -> list[Grid]:
    """Append the sheet's title to the `location` of each of `grids`, if there are several."""
    titles = [f" [{grid.sheet.title}]" if grid.sheet and len(grids) > 1 else "" for grid in grids]
    return [replace(grid, location=grid.location + title) for grid, title in zip(grids, titles, strict=True)]


class TableFile:
    """A workbook, or a text that is decoded as UTF-8 if it is valid as such, otherwise as `encoding`.

    The header row and the delimiter are detected per call, from a scoring function.
    """

    def __init__(self, path: Path, display_name: str, encoding: str | None) -> None:
        if not path.is_file():
            raise InputError([Problem(display_name, None, "is not a file. Check the path.")])
        self.path, self.display_name = path, display_name
        self.sheets: list[Sheet] = []
        self.text, self.encoding = "", "utf-8"
        if is_workbook(path):
            self.sheets = [sheet for sheet in read_sheets(path, display_name) if sheet.rows]
        else:
            try:
                self.text = read_text(path, display_name, remedy=_ENCODING_REMEDY)
            except InputError:
                if encoding is None:
                    raise
                self.text, self.encoding = read_text(path, display_name, encoding), encoding
        self._first_lines = list(islice(io.StringIO(self.text, newline=""), MAX_HEADER_ROW))
        self._candidates = {
            (index, delimiter): next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True))
            for index, line in enumerate(self._first_lines)
            for delimiter in _DELIMITERS
        }

    @property
    def newline(self) -> str:
        """The first line ending of the text, or LF."""
        return match[0] if (match := re.search("\r\n|\r|\n", self.text)) else "\n"

    def find_header(self, score: HeaderScorer) -> list[str]:
        """Return the best of the first MAX_HEADER_ROW rows of any sheet, without parsing the other rows."""
        rows = [cells for sheet in self.sheets for _, cells in sheet.rows[:MAX_HEADER_ROW]]
        return max([*rows, *self._candidates.values()], key=score, default=[])

    def split_grids(self, score: HeaderScorer) -> list[Grid]:
        """Return one grid per sheet. Its header is the first row with the highest `score`."""
        grids = []
        for sheet in self.sheets:
            scores = [score(cells) for _, cells in sheet.rows[:MAX_HEADER_ROW]]
            index = scores.index(max(scores))
            (number, header), *rows = sheet.rows[index:]
            grids.append(Grid(self.display_name, header, number, rows, sheet.rows[:index], sheet))
        return grids or [self._split_text(score)]

    def get_body_offset(self, header_row: int) -> int:
        """Return the offset in `text` of the line below `header_row`."""
        return sum(map(len, self._first_lines[:header_row]))

    def iterate_records(self, header_row: int, delimiter: str) -> Iterator[tuple[int, list[str], int]]:
        """Yield each text record below the header: its row number, its cells and its end offset in `text`."""
        stream = io.StringIO(self.text, newline="")
        stream.seek(self.get_body_offset(header_row))
        is_padded = f"{delimiter} " in self._first_lines[header_row - 1]
        number = header_row
        try:
            for cells in csv.reader(stream, delimiter=delimiter, strict=True, skipinitialspace=is_padded):
                number += 1
                yield number, cells, stream.tell()
        except csv.Error as error:
            message = (
                f"cannot be read ({error}): a quotation mark is left open, or a cell is far too long. "
                "Put a cell that holds quotation marks between quotes, and double those inside it."
            )
            raise InputError([Problem(self.display_name, number + 1, message)]) from None

    def _split_text(self, score: HeaderScorer) -> Grid:
        best = max(self._candidates, key=lambda key: score(self._candidates[key]), default=None)
        if best is None or not score(self._candidates[best]):
            return Grid(self.display_name)
        index, delimiter = best
        records = ((n, cells) for n, cells, _ in self.iterate_records(index + 1, delimiter) if any(cells))
        rows = list(islice(records, MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            raise InputError([Problem(self.display_name, None, TOO_MANY_ROWS)])
        preamble = [(line + 1, self._candidates[line, delimiter]) for line in range(index)]
        return Grid(self.display_name, self._candidates[best], index + 1, rows, preamble, delimiter=delimiter)
