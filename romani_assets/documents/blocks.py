"""A report as sections of blocks, rendered as HTML, Markdown and LaTeX.

Every string is plain text. The templates escape it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

from romani_assets.documents.rendering import render_template
from romani_assets.storage.atomic import write_bytes, write_text


@dataclass(frozen=True)
class Paragraph:
    """A paragraph that starts with `lead` in bold."""

    kind: ClassVar[str] = "paragraph"
    text: str
    lead: str = ""
    tone: Literal["plain", "answer", "caution", "aside"] = "plain"


@dataclass(frozen=True)
class BulletList:
    """An unordered list."""

    kind: ClassVar[str] = "list"
    lines: Sequence[str]


@dataclass(frozen=True)
class TableBlock:
    """A table, also written to tables/<name>.tex.

    `align` has an l or an r per column; further columns align right. `query` is the SQL for omitted rows.
    """

    kind: ClassVar[str] = "table"
    name: str
    caption: str
    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    collapsed: bool = False
    query: str = ""

    @property
    def alignment(self) -> str:
        """An l or an r for every column."""
        return self.align.ljust(len(self.header), "r")


@dataclass(frozen=True)
class FigureBlock:
    """A figure, also written to figures/<name>.svg and .pdf. The optional `png` is for the Dagster UI."""

    kind: ClassVar[str] = "figure"
    name: str
    caption: str
    svg: str
    pdf: bytes
    png: bytes = b""


@dataclass(frozen=True)
class CodeBlock:
    """A SQL statement or shell command, shown verbatim. It must not contain user input."""

    kind: ClassVar[str] = "code"
    code: str


@dataclass(frozen=True)
class HtmlWidget:
    """An HTML template with its `data`. Markdown omits it."""

    kind: ClassVar[str] = "widget"
    template: str
    data: Mapping[str, object]


@dataclass(frozen=True)
class Section:
    """A heading and its blocks, which may be subsections."""

    kind: ClassVar[str] = "section"
    title: str
    blocks: Sequence[Block]


type Block = Paragraph | BulletList | TableBlock | FigureBlock | CodeBlock | HtmlWidget | Section


@dataclass(frozen=True)
class Document:
    """A report. `synthetic` adds a warning to the page and to each LaTeX caption."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    synthetic: bool = False

    @property
    def blocks(self) -> list[Block]:
        """Every block that is not a section, in document order."""
        return list(_iter_leaf_blocks(self.sections))


def format_truncation(shown: int, total: int, selection: str = "the first") -> str:
    """Return the caption suffix for `shown` of `total` entries, or an empty string if all are shown."""
    return f" Shown: {selection} {shown:,} of {total:,}." if shown < total else ""


def truncate_table(table: TableBlock, total: int, query: str, selection: str = "the first") -> TableBlock:
    """Mark `table` as truncated if it has fewer than `total` rows, with the `query` that returns all."""
    note = format_truncation(len(table.rows), total, selection)
    return replace(table, caption=table.caption + note, query=query) if note else table


def _iter_leaf_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from _iter_leaf_blocks(block.blocks) if isinstance(block, Section) else [block]


def write_document(document: Document, directory: Path, stem: str) -> None:
    """Write a self-contained <stem>.html, <stem>.md, tables/, figures/ and floats.tex."""
    for suffix in (".html", ".md"):
        write_text(directory / f"{stem}{suffix}", render_template(f"document{suffix}", **vars(document)))
    for block in document.blocks:
        if isinstance(block, TableBlock):
            latex = render_template("table.tex", table=block, synthetic=document.synthetic)
            write_text(directory / "tables" / f"{block.name}.tex", latex)
        elif isinstance(block, FigureBlock):
            write_text(directory / "figures" / f"{block.name}.svg", block.svg)
            write_bytes(directory / "figures" / f"{block.name}.pdf", block.pdf)
    write_text(directory / "floats.tex", render_template("floats.tex", blocks=document.blocks))
