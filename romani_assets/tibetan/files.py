"""The files under a study's data/tibetan/ directory."""

import re
from collections.abc import Iterable
from pathlib import Path

from romani_assets.errors import StudyError
from romani_assets.storage.files import compute_fingerprint, hash_file, read_text
from romani_assets.storage.layout import ARTIFACTS, PARTITIONS

TASK = "tibetan"
DIRECTORY = "data/tibetan"
GOLD_SUFFIXES = (".txt", ".conllu")
# Results from a gold file that starts with this marker are labelled model-written.
MODEL_WRITTEN_MARKER = "# model-written"
MODEL_WRITTEN_NOTE = "A language model wrote this gold for the demo. No figure here describes real Tibetan."
NO_PACK_NOTE = "The study has no pack, so max-match uses one built from the words of the training gold."

_DOCUMENTATION = re.compile("readme|licen[cs]e|sources|notes|thumbs|desktop", re.IGNORECASE)


class StudyFiles:
    """Paths of the Tibetan inputs and model of the study at `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.directory = root, root / DIRECTORY
        self.model_path = root / ARTIFACTS / "tibetan" / "model.json"
        self.split_path = self.directory / "split.csv"
        self.pack_directory = self.directory / "pack"
        self.manual_rules_path = self.directory / "rules.txt"
        self.base_module_path = self.directory / "base.py"

    def check_directory(self) -> None:
        """Raise StudyError if the study has no data/tibetan/."""
        if not self.directory.is_dir():
            remedy = "Put train.txt, dev.txt and test.txt there, or a gold/ directory."
            raise StudyError(f"{self.root} has no {DIRECTORY}. {remedy}")

    def format_path(self, path: Path) -> str:
        """Return `path` relative to the study root."""
        return path.relative_to(self.root).as_posix()

    def list_partition_files(self, partition: str) -> list[Path]:
        """Return the gold files that are named after `partition`."""
        return [path for path in self._list_texts("*") if path.stem.lower() == partition]

    def list_unsplit_files(self) -> list[Path]:
        """Return the gold files under gold/."""
        return [path for path in self._list_texts("gold/**/*") if not _is_base_output(path)]

    def list_reviewed_files(self) -> list[Path]:
        """Return the imported reviews, oldest first."""
        return self._list_texts("reviewed/**/*")

    def list_gold_files(self) -> list[Path]:
        """Return the gold files, without the reviews."""
        named = [path for partition in PARTITIONS for path in self.list_partition_files(partition)]
        return named + self.list_unsplit_files()

    def list_base_files(self) -> list[Path]:
        """Return the files that hold the output of a base segmenter."""
        return list(filter(_is_base_output, [*self._list_texts("*"), *self._list_texts("gold/**/*")]))

    def list_skipped_files(self) -> list[str]:
        """Return the files that no reader uses, apart from hidden files and documentation."""
        used = {*self.list_gold_files(), *self.list_reviewed_files(), *self.list_base_files()}
        used |= {self.split_path, self.manual_rules_path, self.base_module_path}
        used.update(self.pack_directory.rglob("*"))
        unused = (path for path in list_visible_files(self.directory, "**/*") if path not in used)
        return [self.format_path(path) for path in unused if not _DOCUMENTATION.match(path.name)]

    def compute_input_hashes(self) -> dict[str, str]:
        """Return hashes of the training inputs, under the keys "gold", "reviews" and "pack"."""
        gold = [*self.list_gold_files(), self.split_path, *self.list_base_files(), self.base_module_path]
        return {
            "gold": self.hash_files(gold),
            "reviews": self.hash_files(self.list_reviewed_files()),
            "pack": self.hash_files(sorted(self.pack_directory.rglob("*.tsv"))),
        }

    def hash_files(self, paths: Iterable[Path]) -> str:
        """Return a hash of the names and contents of those `paths` that exist."""
        return compute_fingerprint([(self.format_path(p), hash_file(p)) for p in paths if p.exists()])

    def is_model_written(self) -> bool:
        """Return whether a gold file starts with MODEL_WRITTEN_MARKER."""
        texts = (read_text(path, self.format_path(path)) for path in self.list_gold_files())
        return any(text.startswith(MODEL_WRITTEN_MARKER) for text in texts)

    def _list_texts(self, pattern: str) -> list[Path]:
        paths = list_visible_files(self.directory, pattern)
        return [path for path in paths if path.suffix.lower() in GOLD_SUFFIXES]


def list_visible_files(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted files that match `pattern`, without hidden files, caches and editors' lock files."""
    return sorted(
        path
        for path in directory.glob(pattern)
        if path.is_file()
        and not any(part.startswith((".", "~$", "__")) for part in path.relative_to(directory).parts)
    )


def _is_base_output(path: Path) -> bool:
    return path.stem.lower().rpartition(".")[2] == "base"
