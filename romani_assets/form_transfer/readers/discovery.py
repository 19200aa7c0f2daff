"""Finds the input files under data/."""

import json
import re
from difflib import get_close_matches
from pathlib import Path

from romani_assets.errors import InputError, Problem
from romani_assets.form_transfer.protocol import PROTOCOL_FILE, Protocol

_SUPPORTED_SUFFIXES = {".csv", ".tsv", ".xlsx"}
_UNSUPPORTED_SUFFIXES = {".xls", ".xlsm", ".xlsb", ".ods", ".numbers"}
# UniMorph files have no suffix, LingPy's may end in .qlc, and Excel's "Unicode Text" ends in .txt.
_AMBIGUOUS_SUFFIXES = {"", ".txt", ".tab", ".qlc", ".um"}
_OPTIONAL_TABLES = ("samples", "corrections", "reviews", "pronouns")

# The conventional file names of a CLDF dataset's tables.
CLDF_FILE_NAMES = {
    "LanguageTable": "languages.csv",
    "ParameterTable": "parameters.csv",
    "CognateTable": "cognates.csv",
}


def format_path(root: Path, path: Path) -> str:
    """Format `path` relative to the study directory `root`, if it is inside it."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def list_input_files(root: Path, protocol: Protocol) -> list[Path]:
    """List the existing files that `read_inputs` reads. The protocol and the split are not among them."""
    paths = list_cldf_files(root, protocol.source.cldf) if protocol.source.cldf else list_raw_files(root)
    paths += [find_table_file(root, name) for name in _OPTIONAL_TABLES]
    return [path for path in [*paths, *list_profile_files(root)] if path.exists()]


def may_be_unrelated(path: Path) -> bool:
    """Return whether the name of a file in data/raw allows that it is no table, as notes.txt does."""
    return path.suffix.lower() in _AMBIGUOUS_SUFFIXES and not path.name.lower().endswith("_items.txt")


def list_raw_files(root: Path) -> list[Path]:
    """List the files in data/raw that may hold forms."""
    suffixes = _SUPPORTED_SUFFIXES | _UNSUPPORTED_SUFFIXES | _AMBIGUOUS_SUFFIXES
    return _reject_unsupported(root, _list_files(root / "data" / "raw", suffixes))


def list_profile_files(root: Path) -> list[Path]:
    """List the orthography profiles in data/: orthography.tsv, orthography_profile.tsv or profile.tsv."""
    paths = _list_files(root / "data", {*_SUPPORTED_SUFFIXES, ".prf"})
    return [path for path in paths if re.search("orthography|^profile$", _get_base_name(path))]


def find_table_file(root: Path, name: str) -> Path:
    """Return the file of an optional table, such as `split`, or the path for its CSV if there is none."""
    suffixes = {*_SUPPORTED_SUFFIXES, *_UNSUPPORTED_SUFFIXES, ".txt"}
    tables = _list_files(root / "data", suffixes)
    named = [p for p in tables if _get_base_name(p) == name and {s.lower() for s in p.suffixes} <= suffixes]
    paths = _reject_unsupported(root, named)
    if not paths and (misnamed := [path for path in tables if _is_similar_name(path, name)]):
        message = f"would not be read. Rename it to {name}{misnamed[0].suffix}, or move it out of data/."
        raise InputError([Problem(format_path(root, misnamed[0]), None, message)])
    if len(paths) > 1:
        message = f"and {paths[1].name} both hold the {name}. Keep one, and move the other out of data/."
        raise InputError([Problem(format_path(root, paths[0]), None, message)])
    return paths[0] if paths else root / "data" / f"{name}.csv"


def list_cldf_files(root: Path, source: str) -> list[Path]:
    """List the file `source`, which is CLDF metadata or a form table, then the tables that may go with it."""
    path = root / "data" / source
    if path.is_file() and path.suffix.lower() in _SUPPORTED_SUFFIXES:
        return [path, *map(path.with_name, CLDF_FILE_NAMES.values())]
    try:
        urls = [table["url"] for table in json.loads(path.read_bytes())["tables"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        message = f"source.cldf must name a CLDF metadata file or forms.csv, relative to data/ ({error})."
        raise InputError([Problem(PROTOCOL_FILE, None, message)]) from None
    if remote := [url for url in urls if "://" in url]:
        message = f"names {remote[0]}. Download it to the directory of this file."
        raise InputError([Problem(format_path(root, path), None, message)])
    return [path, *(path.parent / f"{url}{suffix}" for url in urls for suffix in ("", ".zip"))]


def _list_files(directory: Path, suffixes: set[str]) -> list[Path]:
    """List files by suffix, except hidden files and the lock files of Excel and LibreOffice."""
    entries = directory.iterdir() if directory.is_dir() else ()
    paths = (path for path in entries if not path.name.startswith((".", "~$")))
    return sorted(path for path in paths if path.suffix.lower() in suffixes and path.is_file())


def _get_base_name(path: Path) -> str:
    # Windows hides suffixes, so files get saved as split.csv.csv.
    return path.name.lower().partition(".")[0]


def _is_similar_name(path: Path, name: str) -> bool:
    """Return whether `path` resembles `name`, as correction.csv and `reviews (1).xlsx` do."""
    stem = path.stem.lower()
    return name in re.split("[^a-z]+", stem) or bool(get_close_matches(stem, [name], cutoff=0.8))


def _reject_unsupported(root: Path, paths: list[Path]) -> list[Path]:
    """Return the supported files. Raise InputError for a workbook that has no copy in a supported format."""
    supported = [path for path in paths if path.suffix.lower() not in _UNSUPPORTED_SUFFIXES]
    stems = {path.stem.lower() for path in supported}
    if unsupported := [path for path in paths if path not in supported and path.stem.lower() not in stems]:
        message = "is in an unsupported format. Save it as xlsx or CSV."
        raise InputError(Problem(format_path(root, path), None, message) for path in unsupported)
    return supported
