"""Writing the botok pack of `romani tibetan export`, without overwriting the user's files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from romani_assets.errors import StudyError
from romani_assets.storage.atomic import write_json
from romani_assets.storage.files import hash_file
from romani_assets.storage.layout import DEV, FORMAT_VERSION, check_format
from romani_assets.storage.tables import Store
from romani_assets.tibetan import tables
from romani_assets.tibetan.botok_export.compiler import export_model
from romani_assets.tibetan.evaluation import run_export, select_sample
from romani_assets.tibetan.files import MODEL_WRITTEN_NOTE, StudyFiles
from romani_assets.tibetan.gold.loading import load_gold
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.opened_test import resolve_max_rules
from romani_assets.tibetan.scoring import compute_f1
from romani_assets.tibetan.script import SYLLABLE
from romani_assets.tibetan.segmentation.pack import Pack
from romani_assets.tibetan.segmenter import Segmenter

MANIFEST = "romani_export.json"


def write_pack(files: StudyFiles, model: Model, max_rules: int | None, output_directory: Path) -> str:
    """Export `model` to `output_directory`, and return a summary of its size, dev F1 and speed in botok."""
    if output_directory.is_relative_to((files.root / "data").resolve()):
        raise StudyError(
            f"{output_directory} is inside the study's data/, where botok would leave its cache. "
            "Choose another --to."
        )
    exported = export_model(model, resolve_max_rules(Store(files.root).load(tables.EXPORT), max_rules))
    label = {"MODEL_WRITTEN.txt": f"{MODEL_WRITTEN_NOTE}\n"} if files.is_model_written() else {}
    write_export(exported.format_files() | label, output_directory)

    lines = load_gold(files).lines[DEV]
    gold, texts = [line.words for line in lines], [line.text for line in lines]
    full_f1, exported_f1 = (compute_f1(gold, map(Segmenter(m).words, texts)) for m in (model, exported.model))
    outputs = run_export(model, exported, sample := select_sample(lines), {})
    seconds = sum(output.seconds or 0 for output in outputs)
    speed = sum(len(SYLLABLE.findall(line.text)) for line in sample) / max(seconds, 1e-9)
    return (
        f"Wrote {output_directory}: {len(exported.botok_rules):,} botok rules, "
        f"which implement {exported.learned_rule_count:,} of the learned rules.\n"
        f"Dev F1{' (model-written gold)' * bool(label)}: {exported_f1:.1f}, "
        f"against {full_f1:.1f} for our segmenter.\n"
        f"Stock botok: {speed:,.0f} syllables/s, and the expected words on "
        f"{sum(bool(output.agrees) for output in outputs):,} of {len(sample):,} sampled dev lines."
    )


def write_export(files: Mapping[str, str], output_directory: Path) -> None:
    """Write `files`. Raise StudyError if that would replace anything but an unedited earlier export."""
    manifest = output_directory / MANIFEST
    old_hashes: dict[str, list[str]] = {}
    if manifest.exists():
        stored = json.loads(manifest.read_bytes())
        check_format(manifest, stored["format"])
        names = (name for name in stored["files"] if ".." not in Path(name).parts and not Path(name).anchor)
        old_hashes = {name: stored["files"][name] for name in names}
    elif output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise StudyError(
            f"{output_directory} is neither an empty directory nor an earlier export. Choose another --to."
        )
    new_hashes = {name: [hashlib.sha256(text.encode()).hexdigest()] for name, text in files.items()}
    all_hashes = old_hashes | {name: old_hashes.get(name, []) + hashes for name, hashes in new_hashes.items()}
    for name, hashes in all_hashes.items():
        if (path := output_directory / name).exists() and hash_file(path) not in hashes:
            raise StudyError(
                f"{path} has been edited since it was exported, and would be overwritten. Move it, or choose "
                "another --to. Your own words and rules belong in data/tibetan/rules.txt."
            )
    # The manifest first lists both versions, so that an interrupted export can be repeated.
    write_json(manifest, {"format": FORMAT_VERSION, "files": all_hashes})
    Pack(dict(files)).write(output_directory)
    for name in old_hashes.keys() - new_hashes.keys():
        (output_directory / name).unlink(missing_ok=True)
    # botok would keep using the cached trie of the previous pack with this name.
    output_directory.with_name(f"{output_directory.name}_trie.pickled").unlink(missing_ok=True)
    write_json(manifest, {"format": FORMAT_VERSION, "files": new_hashes})
