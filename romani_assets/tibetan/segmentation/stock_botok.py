"""Unmodified botok, loaded with no network access, no stale trie and no access to the study's files."""

import shutil
import tempfile
import warnings
from pathlib import Path

import botok

from romani_assets.storage.atomic import atomic_write
from romani_assets.storage.files import compute_fingerprint, get_cache_directory
from romani_assets.tibetan.segmentation.lexicon import EMPTY_POS, get_fallback_pos
from romani_assets.tibetan.segmentation.pack import Pack


def load_botok(pack: Pack) -> botok.WordTokenizer:
    """Load a temporary copy of `pack`. The trie is cached by the content of its dictionary."""
    dictionary = {path: text for path, text in pack.files.items() if path.startswith("dictionary/")}
    cached = get_cache_directory() / "botok" / f"{compute_fingerprint(botok.__version__, dictionary)}.pickled"
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        # botok downloads a pack only if its directory does not exist.
        pack.write(Path(directory, "pack"))
        trie = Path(directory, "pack_trie.pickled")
        if cached.exists():
            shutil.copyfile(cached, trie)
        tokenizer = botok.WordTokenizer(botok.Config.from_path(Path(directory, "pack")))
        if not cached.exists():
            with atomic_write(cached) as temporary:
                shutil.copyfile(trie, temporary)
    return tokenizer


def _tokenize_line(tokenizer: botok.WordTokenizer, line: str) -> list[botok.Token]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tokens = tokenizer.tokenize(line)
    except AttributeError, IndexError, TypeError, ValueError:
        return []
    return tokens if "".join(token.text for token in tokens) == line else []


def tokenize_words(tokenizer: botok.WordTokenizer, line: str) -> list[str] | None:
    """Return botok's words for `line`, or None if botok crashes on it or alters its text."""
    return [token.text for token in _tokenize_line(tokenizer, line)] or None


def tokenize_tagged(tokenizer: botok.WordTokenizer, line: str) -> list[tuple[str, str]] | None:
    """Return botok's words for `line`, each with a non-empty POS, or None as tokenize_words does."""
    tokens = _tokenize_line(tokenizer, line)
    return [(t.text, get_fallback_pos(t.text) if t.pos in EMPTY_POS else t.pos) for t in tokens] or None


def tokenize_terminated(tokenizer: botok.WordTokenizer, line: str) -> list[str] | None:
    """Tokenize `line` with a shad appended, without which botok may drop its last syllables or crash."""
    words = tokenize_words(tokenizer, line + "།")
    return words and [word for word in (*words[:-1], words[-1][:-1]) if word]
