"""Writing a study's prepared forms as a CLDF Wordlist."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from romani_assets.form_transfer.forms import NO_SLOT
from romani_assets.form_transfer.preparation.segmentation import WORD_BOUNDARY
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.splits.tables import EXCLUDED_ITEMS, ITEM_SPLITS
from romani_assets.form_transfer.tables import CANONICAL_FORMS
from romani_assets.storage.files import compute_fingerprint

_TERMS = "http://cldf.clld.org/v1.0/terms.rdf#"
_GLOTTOCODE = re.compile(r"[a-z0-9]{4}[1-9][0-9]{3}")
_CUSTOM_COLUMNS = {
    "LanguageTable": {"Sample_ID": "The sample's id in the study.", "Variety": "The sample's variety."},
    "ParameterTable": {
        "Item_ID": "The elicitation item. All of its slots are in one partition.",
        "Slot": "The grammatical slot, if the item has any.",
        "Partition": "train, dev or test; excluded for a train item that repeats a held-out example.",
    },
    "FormTable": {
        "Form_Type": "lexeme, paradigm_form or phrase_or_sentence. Sentences are not scored.",
        "Quality_Flag": "OK, or CHECK for an unresolved form, which is not scored.",
    },
}


def write_cldf(dataset: AuditedDataset, samples: list[str], directory: Path) -> None:
    """Write the canonical forms of `samples` into `directory`, a parameter per item and slot."""
    from pycldf import Wordlist

    protocol, wordlist = dataset.protocol, Wordlist.in_dir(directory)
    properties = {
        "dc:title": protocol.release.title or protocol.name,
        "dc:description": "Synthetic data." if protocol.synthetic else None,
        "dc:creator": "; ".join(protocol.release.authors),
        "dc:license": protocol.release.license,
        "dc:source": protocol.release.source,
    }
    wordlist.properties.update({name: value for name, value in properties.items() if value})
    wordlist.add_component("LanguageTable")
    wordlist.add_component("ParameterTable")
    wordlist.add_columns("FormTable", {"name": "Value", "propertyUrl": f"{_TERMS}value"})
    for table, columns in _CUSTOM_COLUMNS.items():
        wordlist.add_columns(table, *({"name": name, "dc:description": doc} for name, doc in columns.items()))
    forms = dataset.load_table(CANONICAL_FORMS)
    forms = forms[forms["sample_id"].isin(samples)]
    wordlist.write(
        LanguageTable=_build_languages(dataset.samples[dataset.samples["sample_id"].isin(samples)]),
        ParameterTable=_build_parameters(dataset, forms),
        FormTable=_build_forms(dataset, forms),
    )


def _format_id(text: str) -> str:
    """Return `text` if it is a valid CLDF identifier, and otherwise a distinct one that resembles it."""
    slug = re.sub(r"[^A-Za-z0-9_-]+", "_", text)
    return text if slug == text else f"{slug}-{compute_fingerprint(text)[:8]}"


def _format_parameter_id(item: str, slot: str) -> str:
    return _format_id(item if slot == NO_SLOT else f"{item}__{slot}")


def _build_languages(samples: pd.DataFrame) -> list[dict[str, object]]:
    return [
        {
            "ID": _format_id(row["sample_id"]),
            "Name": row["name"] or row["sample_id"],
            "Glottocode": row["glottocode"] if _GLOTTOCODE.fullmatch(row["glottocode"] or "") else None,
            "Latitude": row["latitude"],
            "Longitude": row["longitude"],
            "Sample_ID": row["sample_id"],
            "Variety": row["variety"],
        }
        for row in samples.replace({np.nan: None}).to_dict("records")
    ]


def _build_parameters(dataset: AuditedDataset, forms: pd.DataFrame) -> list[dict[str, object]]:
    partitions = dict(dataset.load_table(ITEM_SPLITS)[["item_id", "partition"]].to_numpy().tolist())
    partitions |= dict.fromkeys(dataset.load_table(EXCLUDED_ITEMS)["item_id"], "excluded")
    parameters = forms.drop_duplicates(["item_id", "slot"])
    return [
        {
            "ID": _format_parameter_id(item, slot),
            "Name": (meaning or item) + ("" if slot == NO_SLOT else f" ({slot})"),
            "Item_ID": item,
            "Slot": None if slot == NO_SLOT else slot,
            "Partition": partitions.get(item),
        }
        for item, slot, meaning in parameters[["item_id", "slot", "meaning"]].to_numpy()
    ]


def _build_forms(dataset: AuditedDataset, forms: pd.DataFrame) -> list[dict[str, object]]:
    codec = dataset.scoring_options.codec
    return [
        {
            "ID": str(number),
            "Language_ID": _format_id(row["sample_id"]),
            "Parameter_ID": _format_parameter_id(row["item_id"], row["slot"]),
            "Value": row["form_raw"],
            "Form": row["form_normalized"],
            "Segments": [
                WORD_BOUNDARY if segment.isspace() else segment
                for segment in (codec.split(row["form_normalized"]) if codec.unit == "segment" else ())
            ],
            "Form_Type": row["form_type"],
            "Quality_Flag": row["quality_flag"],
        }
        for number, row in enumerate(forms.to_dict("records"), 1)
    ]
