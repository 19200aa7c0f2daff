"""Pickled models in the user's cache."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from romani_assets import __version__
from romani_assets.storage.atomic import write_bytes
from romani_assets.storage.files import compute_fingerprint, get_cache_directory

# Increment it when a model's class moves or its attributes change.
_FORMAT_VERSION = 3


def get_model_path(root: Path, *key: str) -> Path:
    """Return the cache file of one model of the study at `root`. A study may be read-only or untrusted."""
    return get_cache_directory() / "models" / f"{compute_fingerprint(str(root), *key)}.pickle"


def load_or_fit[T](path: Path, fingerprint: str, fit_model: Callable[[], T]) -> T:
    """Return the model at `path` if it has `fingerprint`, else fit and store it. Cache errors are ignored."""
    header = __version__, _FORMAT_VERSION, fingerprint
    with suppress(OSError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
        if pickle.load(file) == header:
            cached: T = pickle.load(file)
            return cached
    model = fit_model()
    with suppress(OSError):
        write_bytes(path, pickle.dumps(header) + pickle.dumps(model))
    return model
