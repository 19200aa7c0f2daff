"""Labeled sequences in the column layout that the learner reads."""

from collections.abc import Iterable, Sequence

from romani_assets.tibetan.rdr.tree import EDGE, MAX_OFFSET, Row


class Cases:
    """`sequences` holds the rows and the expected labels of each sequence. A case is an index of `rows`."""

    def __init__(
        self, column_names: Sequence[str], sequences: Iterable[tuple[Iterable[Row], Sequence[str]]]
    ) -> None:
        padding = [(EDGE,) * len(column_names)] * MAX_OFFSET
        self.rows: list[Row] = [*padding]
        self.labels = [EDGE] * MAX_OFFSET
        self.ranges: list[range] = []
        for rows, labels in sequences:
            self.ranges.append(range(len(self.labels), len(self.labels) + len(labels)))
            self.rows += [*rows, *padding]
            self.labels += [*labels, *[EDGE] * MAX_OFFSET]
        self.columns = {name: [row[index] for row in self.rows] for index, name in enumerate(column_names)}

    def format_example(self, case: int) -> str:
        """Return the word of `case` in brackets, between its neighbors."""
        window = self.columns["word"][case - MAX_OFFSET : case + MAX_OFFSET + 1]
        window[MAX_OFFSET] = f"[{window[MAX_OFFSET]}]"
        return " ".join(filter(None, window))


def split_folds[T](items: Sequence[T], count: int = 5) -> list[Sequence[T]]:
    """Split `items` into `count` contiguous folds, so that one passage rarely spans two folds."""
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]
