"""The order of the report's sections, and its output files. Importing this module imports matplotlib."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from romani_assets import __version__
from romani_assets.documents.blocks import Block, Document, FigureBlock, Section, TableBlock, write_document
from romani_assets.documents.formatting import pluralize
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import STAND_IN_NOTE
from romani_assets.form_transfer.report.sections import (
    ablations,
    answers,
    best_system,
    cautions,
    correspondences,
    data,
    differences,
    distances,
    errors,
    exposure,
    gap_filling,
    leaderboard,
    subsets,
    sweep,
    training,
)
from romani_assets.form_transfer.tables import SAMPLES
from romani_assets.neural.defaults import TINY

# To add a section, add its function here and its tables to inputs.OPTIONAL_TABLES. None omits a section.
SECTIONS: tuple[Callable[[ReportInputs], Section | None], ...] = (
    best_system.build_section,
    answers.build_section,
    cautions.build_section,
    data.build_section,
    leaderboard.build_section,
    differences.build_section,
    subsets.build_section,
    exposure.build_section,
    ablations.build_section,
    training.build_section,
    sweep.build_section,
    gap_filling.build_section,
    distances.build_section,
    correspondences.build_patterns_section,
    correspondences.build_section,
    errors.build_section,
)


class Report(NamedTuple):
    """The HTML file, and the main figures as PNG by title."""

    html_path: Path
    pictures: dict[str, bytes]


def write_report(
    protocol: Protocol,
    tables: Mapping[str, pd.DataFrame],
    directory: Path,
    include_forms: bool = True,
    stem: str = "report",
) -> Report:
    """Write the report's files into `directory`. Unless `include_forms`, they contain no form or gloss."""
    inputs = ReportInputs(protocol, tables, include_forms)
    sections = [section for build_section in SECTIONS if (section := build_section(inputs))]
    if protocol.lora.backbone == TINY:
        sections = [_add_stand_in_notes(section) for section in sections]
    if protocol.pairs:
        pairs = pluralize(len(protocol.pairs), "pair")
        subject = f"Form transfer between {len(protocol.samples):,} samples in {pairs}"
    else:
        subject = f"Gap filling across {len(inputs[SAMPLES]):,} samples"
        sections.sort(key=lambda section: section.title != gap_filling.TITLE)
    subtitle = f"{subject} · {datetime.now(UTC):%Y-%m-%d %H:%M} UTC · romani-assets {__version__}"
    document = Document(protocol.name, subtitle, sections, protocol.synthetic)
    write_document(document, directory, stem)
    figures = [block for block in document.blocks if isinstance(block, FigureBlock) and block.png]
    return Report(directory / f"{stem}.html", {f.name.replace("_", " ").capitalize(): f.png for f in figures})


def _add_stand_in_notes(section: Section) -> Section:
    """Append STAND_IN_NOTE to the caption of each table and figure that names the stand-in backbone."""
    blocks: list[Block] = []
    for block in section.blocks:
        if isinstance(block, Section):
            block = _add_stand_in_notes(block)
        elif isinstance(block, TableBlock | FigureBlock):
            content = block.svg if isinstance(block, FigureBlock) else str(block.rows)
            block = replace(block, caption=block.caption + STAND_IN_NOTE * ("stand-in" in content))
        blocks.append(block)
    return Section(section.title, blocks)
