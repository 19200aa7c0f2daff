"""Fitting a named non-neural system on a DataFrame of rows, and predicting rows with it."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.model_cache import load_or_fit
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.systems.base import Example, Query, Ranking, System
from romani_assets.form_transfer.systems.custom import allow_study_imports
from romani_assets.form_transfer.systems.registry import (
    BUILT_IN_SYSTEMS,
    create_system,
    get_system_version,
    import_system,
)
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import compute_fingerprint

N_BEST = 3
CORRESPONDENCE_COLUMNS = (
    *("source_sample", "target_sample", "source", "target", "left_context", "right_context"),
    *("n_items", "share", "examples"),
)
_IDENTITY_CODEC = SegmentCodec()


@dataclass(frozen=True)
class SystemContext:
    """The study-level inputs of fitting. `varieties` maps sample ids to variety names."""

    protocol: Protocol
    root: Path
    varieties: Mapping[str, str]
    codec: SegmentCodec = _IDENTITY_CODEC
    # If set, custom systems' predictions are cached here by query.
    prediction_cache_directory: Path | None = None


class Output(NamedTuple):
    """A system's result for one query. `confidences` and `covered` need `nbest` and `covers`."""

    forms: list[str]
    confidences: list[float] | None
    covered: bool | None


@dataclass
class FittedSystem:
    """A system and its training rows. It is fitted on first use, so cached predictions need no fit."""

    name: str
    rows: pd.DataFrame
    context: SystemContext
    model_cache_path: Path | None = None

    def predict(self, queries: Sequence[Query], n: int = 1) -> list[Output]:
        """Return an Output with up to `n` forms for each query."""
        model, codec = self._model, self.context.codec
        if codec.fingerprint:
            queries = [Query(*query[:3], codec.encode(query.source_form)) for query in queries]
        nbest, covers = getattr(model, "nbest", None), getattr(model, "covers", None)
        rankings = list(nbest(queries, n)) if nbest else [((form, 0),) for form in model.predict(queries)]
        if len(rankings) != len(queries) or not all(r and isinstance(r[0][0], str) for r in rankings):
            expected = "nbest must return one non-empty list" if nbest else "predict must return one string"
            raise StudyError(f"{self.name}.{expected} per query, {len(queries)} in all.")
        return [
            Output(
                [codec.decode(form) for form, _ in ranking],
                [float(confidence) for _, confidence in ranking] if nbest else None,
                bool(covers(query)) if covers else None,
            )
            for query, ranking in zip(queries, rankings, strict=True)
        ]

    def rank(self, queries: Sequence[Query], n: int) -> list[Ranking]:
        """Return up to `n` (form, confidence) pairs per query. Raise StudyError if there is no `nbest`."""
        outputs = self.predict(queries, n)
        if any(output.confidences is None for output in outputs):
            raise StudyError(f"{self.name} gives one prediction only. edit_transducer ranks several.")
        return [list(zip(forms, confidences or (), strict=True)) for forms, confidences, _ in outputs]

    def list_correspondences(self) -> pd.DataFrame | None:
        """Return a table of CORRESPONDENCE_COLUMNS, or None if the system has no `correspondences`."""
        if not hasattr(import_system(self.name, self.context.protocol, self.context.root), "correspondences"):
            return None
        decode = self.context.codec.decode
        records = [
            (source, target, *map(decode, texts), item_count, share, list(map(decode, examples)))
            for source, target, *texts, item_count, share, examples in self._model.correspondences()  # type: ignore[attr-defined]
        ]
        return pd.DataFrame(records, columns=CORRESPONDENCE_COLUMNS)

    def _compute_fingerprint(self, settings: object = None) -> str:
        """Hash the system's code, its training data and `settings`."""
        row_hashes = pd.util.hash_pandas_object(self.rows[[*Example._fields[:-1], "item_id"]], index=False)
        digest = hashlib.sha256(row_hashes.sort_values().to_numpy().tobytes()).hexdigest()
        version = get_system_version(self.name, self.context.protocol, self.context.root)
        return compute_fingerprint(self.name, version, digest, settings)

    @cached_property
    def _model(self) -> System:
        if not self.model_cache_path:
            return self._fit_model()
        fingerprint = self._compute_fingerprint(
            [self.context.codec.fingerprint, dict(self.context.varieties)]
        )
        return load_or_fit(self.model_cache_path, fingerprint, self._fit_model)

    def _fit_model(self) -> System:
        model = create_system(self.name, self.context.protocol, self.context.root, self.context.varieties)
        examples = build_examples(self.rows, self.context.codec)
        # Built-in systems take a stream, because a list of all examples makes large fits superlinear.
        model.fit(examples if self.name in BUILT_IN_SYSTEMS else list(examples))
        return model


class _CustomSystem(FittedSystem):
    """A study's own system, whose predictions are cached by query."""

    def predict(self, queries: Sequence[Query], n: int = 1) -> list[Output]:
        """Pass the distinct queries to the system in sorted order, one source sample per call.

        Otherwise the source form of one query would be the target of the query in the reverse direction.
        """
        directory = self.context.prediction_cache_directory
        cache_path = directory and directory / self.name / f"{self._compute_fingerprint()}-{n}.json"
        outputs = _read_outputs(cache_path) if cache_path else {}
        for _, group in groupby(sorted(set(queries) - outputs.keys()), attrgetter("source_sample")):
            batch = list(group)
            with allow_study_imports(self.context.root):
                outputs.update(zip(batch, super().predict(list(batch), n), strict=True))
            if cache_path:
                with suppress(OSError):  # A read-only cache must not fail a prediction.
                    write_text(cache_path, json.dumps(list(outputs.items())))
        return [outputs[query] for query in queries]

    def _fit_model(self) -> System:
        with allow_study_imports(self.context.root):
            return super()._fit_model()


def fit_system(
    name: str, rows: pd.DataFrame, context: SystemContext, model_cache_path: Path | None = None
) -> FittedSystem:
    """Fit system `name` on `rows`, which need the columns of Query, `target_form` and `item_id`.

    A built-in model is pickled to `model_cache_path` and reused while its code and `rows` are unchanged.
    That path must be in the user's cache: unpickling a file from a shared study could execute code.
    """
    if name in BUILT_IN_SYSTEMS:
        return FittedSystem(name, rows, context, model_cache_path)
    return _CustomSystem(name, rows, replace(context, codec=_IDENTITY_CODEC))


def predict_rows(system: FittedSystem, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the columns row_id, prediction, confidence, alternatives and covered, in the order of `rows`.

    The last three are None for a system that does not provide them.
    """
    outputs = system.predict(build_queries(rows), N_BEST)
    records = [
        (row_id, forms[0], *((confidences[0], forms[1:]) if confidences else (None, None)), covered)
        for row_id, (forms, confidences, covered) in zip(rows["row_id"].tolist(), outputs, strict=True)
    ]
    columns = ["row_id", "prediction", "confidence", "alternatives", "covered"]
    return pd.DataFrame(records, columns=columns, dtype=object)


def build_queries(rows: pd.DataFrame) -> list[Query]:
    """Convert each of `rows` to a Query."""
    return list(map(Query, *(rows[field].tolist() for field in Query._fields), strict=True))


def build_examples(rows: pd.DataFrame, codec: SegmentCodec = _IDENTITY_CODEC) -> Iterator[Example]:
    """Yield an Example for each of `rows`, with its forms encoded by `codec`."""
    keys = (rows[field].to_numpy() for field in Example._fields[:3])
    forms = (map(codec.encode, rows[field].to_numpy()) for field in ("source_form", "target_form"))
    yield from map(Example, *keys, *forms, pd.factorize(rows["item_id"], sort=True)[0].tolist(), strict=True)


def _read_outputs(path: Path) -> dict[Query, Output]:
    try:
        return {Query(*query): Output(*output) for query, output in json.loads(path.read_bytes())}
    except OSError, ValueError:
        return {}
