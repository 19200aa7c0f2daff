"""A botok dialect pack, held in memory so that botok never accesses the user's copy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from romani_assets.errors import InputError, Problem
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import read_text

SECTIONS = ("dictionary", "adjustments")
WORD_LISTS = ("words", "words_skrt", "words_non_inflected")
# Part of the name of every file that an export adds. read_pack skips them, so an export is a valid input.
LEARNED = "romani_learned"


@dataclass(frozen=True)
class Pack:
    """`files` has the text of each .tsv file, by its path within the pack."""

    files: dict[str, str] = field(default_factory=dict)

    def get_paths(self, *categories: str, sections: tuple[str, ...] = SECTIONS) -> list[str]:
        """Return the paths under `sections`/`categories`, in the order in which botok runs rule files."""
        paths = sorted(map(PurePosixPath, self.files))
        return [str(path) for path in paths if path.parts[0] in sections and path.parts[1] in categories]

    def get_rule_paths(self) -> list[str]:
        """Return the active rule files. Any file in adjustments/rules disables dictionary/rules."""
        return self.get_paths("rules", sections=("adjustments",)) or self.get_paths("rules")

    def iter_rows(self, path: str) -> Iterator[tuple[int, str]]:
        """Yield the number and text of each non-empty row of `path`, without comments."""
        for row, line in enumerate(self.files[path].split("\n"), 1):
            if (text := line.partition("#")[0]).strip():
                yield row, text

    def iter_entries(self) -> Iterator[tuple[str, int, list[str]]]:
        """Yield the path, row and cells (form, POS, lemma, sense, frequency) of each word list entry."""
        for path in self.get_paths(*WORD_LISTS):
            for row, text in self.iter_rows(path):
                # botok also accepts commas as separators, but still takes the word from up to the first tab.
                yield path, row, [text.split("\t")[0], *text.split("\t" if "\t" in text else ",")[1:]]

    def write(self, directory: Path) -> None:
        """Write the pack's files under `directory`."""
        for section in SECTIONS:
            (directory / section).mkdir(parents=True, exist_ok=True)
        for path, text in self.files.items():
            write_text(directory / path, text)


def read_pack(directory: Path, display_path: str) -> Pack:
    """Read the pack in `directory`. Raise InputError for every file or row that botok cannot load."""
    files, problems = {}, []
    for file in sorted(file for section in SECTIONS for file in (directory / section).glob("*/**/*.tsv")):
        if LEARNED in file.name or file.name.startswith((".", "~$")):
            continue
        path = file.relative_to(directory).as_posix()
        name = f"{display_path}/{path}"
        if (category := path.split("/")[1]) not in (*WORD_LISTS, "remove", "rules"):
            remedy = f"Use {', '.join(WORD_LISTS)}, remove or rules."
            problems.append(Problem(name, None, f"botok reads no directory named {category}. {remedy}"))
        files[path] = read_text(file, name).replace("\r\n", "\n").replace("\r", "\n")
    pack = Pack(files)
    if not (directory / "dictionary").is_dir():
        message = "has no dictionary/ directory. Copy a botok pack's contents here, or delete it to use none."
        problems.append(Problem(display_path, None, message))
    for path, row, cells in pack.iter_entries():
        if len(cells) > 5 or (len(cells) == 5 and cells[4] and not cells[4].strip().isdecimal()):
            message = "botok allows at most five columns: form, POS, lemma, sense and an integer frequency."
            problems.append(Problem(f"{display_path}/{path}", row, message))
    if problems:
        raise InputError(problems)
    return pack
