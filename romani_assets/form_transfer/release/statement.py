"""The prose of a release: its README, data statement and citation."""

from pathlib import Path

import yaml

from romani_assets.documents.rendering import render_template
from romani_assets.form_transfer import tables as corpus
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.release.manifest import Manifest
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.sections.cautions import describe_openings
from romani_assets.form_transfer.report.verdict import describe_verdict
from romani_assets.form_transfer.splits.tables import AUDIT_CHECKS, AUDITED_ROWS, EXCLUDED_ITEMS
from romani_assets.storage.atomic import write_text
from romani_assets.storage.layout import PARTITIONS


def write_statements(inputs: ReportInputs, manifest: Manifest, directory: Path) -> None:
    """Write README.md, DATA_STATEMENT.md and CITATION.cff into `directory`."""
    protocol, release = inputs.protocol, inputs.protocol.release
    rows, forms, samples = inputs[AUDITED_ROWS], inputs[corpus.CANONICAL_FORMS], inputs[corpus.SAMPLES]
    context = {
        "protocol": protocol,
        "release": release,
        "manifest": manifest,
        "title": release.title or protocol.name,
        "verdict": describe_verdict(protocol, inputs.tables),
        "openings": describe_openings(inputs.openings, inputs.tested_systems),
        "signature": (inputs.results or inputs.fill_results)[0].signature,
        "counts": {name: f"{count:,}" for name, count in inputs.counts.items()},
        "samples": samples[samples["sample_id"].isin(manifest.samples)]
        .fillna({"name": "", "glottocode": ""})
        .assign(form_count=samples["sample_id"].map(forms["sample_id"].value_counts()).astype("Int64"))
        .to_dict("records"),
        "partitions": [
            (name, f"{len(items):,}", f"{items.nunique():,}")
            for name in PARTITIONS
            if len(items := rows["item_id"][rows["partition"] == name])
        ],
        "form_types": [(name, f"{count:,}") for name, count in rows["form_type"].value_counts().items()],
        "has_gap_filling": bool(inputs.fill_results),
        "check_count": len(inputs[AUDIT_CHECKS]),
        "excluded_item_count": len(inputs[EXCLUDED_ITEMS]),
    }
    write_text(directory / "README.md", render_template("release_readme.md", **context))
    write_text(directory / "DATA_STATEMENT.md", render_template("release_data_statement.md", **context))
    write_text(directory / "CITATION.cff", _format_citation(protocol, manifest))


def _format_citation(protocol: Protocol, manifest: Manifest) -> str:
    """Return the CFF 1.2.0 record. `Family, Given` is a person, and any other name an entity."""
    release = protocol.release
    names = [name.partition(", ") for name in release.authors or [f"The authors of {protocol.name}"]]
    record = {
        "cff-version": "1.2.0",
        "message": "If you use this benchmark, cite it and the source of its data.",
        "type": "dataset",
        "title": release.title or protocol.name,
        "authors": [
            {"family-names": first, "given-names": given} if given else {"name": first}
            for first, _, given in names
        ],
        "version": release.version,
        "date-released": manifest.created_at[:10],
        "license": release.license,
        "url": release.url,
    }
    record = {key: value for key, value in record.items() if value}
    return yaml.safe_dump(record, allow_unicode=True, sort_keys=False)
