"""Reading users' text files, and hashing files and values."""

import hashlib
import json
import os
import time
from functools import lru_cache
from pathlib import Path

import platformdirs
import webencodings

from romani_assets.errors import InputError, Problem

MAX_FILE_BYTES = 100 * 2**20
# The coarsest timestamp resolution of common file systems (FAT).
_TIMESTAMP_RESOLUTION_SECONDS = 2
_encode_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def check_size(path: Path, display_path: str) -> None:
    """Raise InputError if the file at `path` exceeds MAX_FILE_BYTES."""
    if path.stat().st_size > MAX_FILE_BYTES:
        message = f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB. Split it into several files."
        raise InputError([Problem(display_path, None, message)])


def read_text(path: Path, display_path: str, encoding: str = "utf-8", remedy: str = "") -> str:
    """Read a user's text file. A byte-order mark (UTF-8 or UTF-16) overrides `encoding`."""
    check_size(path, display_path)
    try:
        text: str = webencodings.decode(path.read_bytes(), encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        message = (
            f"byte 0x{error.object[error.start]:02X} is not {encoding}: the file is probably in a legacy "
            f"code page, and a guess would garble letters such as č and š. Save it as UTF-8{remedy}."
        )
        raise InputError([Problem(display_path, row, message)]) from None
    if "\0" in text:
        message = "holds NUL bytes: it is not text, or is UTF-16 without a byte-order mark. Save it as UTF-8."
        raise InputError([Problem(display_path, None, message)])
    return text


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file.

    The result is cached once the file's timestamps are old enough to be unique.
    """
    status = path.stat()
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _TIMESTAMP_RESOLUTION_SECONDS
    compute = _compute_file_hash if is_settled else _compute_file_hash.__wrapped__
    return compute(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(4096)
def _compute_file_hash(path: Path, *cache_key: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_fingerprint(*values: object) -> str:
    """Return a short, stable hash of JSON-serializable `values`."""
    return hashlib.sha256(_encode_json(values).encode()).hexdigest()[:20]


def get_cache_directory() -> Path:
    """Return the per-user directory for data that can be rebuilt and is shared between studies."""
    return Path(os.environ.get("ROMANI_CACHE") or platformdirs.user_cache_dir("romani-assets"))
