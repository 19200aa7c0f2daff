"""The interface of a non-neural system."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

# (form, confidence) in descending order of confidence.
type Ranking = list[tuple[str, float]]


class Query(NamedTuple):
    """The input of one prediction."""

    source_sample: str
    target_sample: str
    slot: str
    source_form: str


class Example(NamedTuple):
    """A training row. The rows of one item share `group`, an integer with no other meaning."""

    source_sample: str
    target_sample: str
    slot: str
    source_form: str
    target_form: str
    group: int


@runtime_checkable
class System(Protocol):
    """A model that is fitted on both directions of a pair. Its results must not depend on row order."""

    def fit(self, examples: Iterable[Example]) -> None: ...

    def predict(self, queries: Sequence[Query]) -> list[str]: ...
