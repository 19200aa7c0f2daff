"""Names of systems and samples. Sentences use system ids; tables and figures use display names."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.systems.registry import LORA_SYSTEMS
from romani_assets.neural.defaults import TINY

STAND_IN_NOTE = f" The {TINY} backbone is a stand-in that says nothing about ByT5."
METRIC_NAMES = {"cer": "CER", "exact_match": "exact match"}
SYSTEM_NAMES = {
    "copy_source": "Copy source",
    "source_blind": "Source-blind control",
    "source_form_lookup": "Source form lookup",
    "suffix_rule_with_backoff": "Suffix rules",
    "character_rewrite_pair": "Character rewrites",
    "pronoun_swap": "Pronoun swap",
    "edit_transducer": "Edit transducer",
    "majority_vote": "Majority vote",
    "nearest_variety_copy": "Nearest variety’s copy",
    "single_source_transducer": "Single-source transducer",
    "multi_source": "Multi-source",
    "lora_shared": "Shared LoRA",
    "lora_specialized": "Specialized LoRA",
    "lora_shared_matched": "Size-matched shared LoRA",
    "target_lookup": "Target lookup (leak probe)",
    "reverse_lookup": "Reverse lookup (leak probe)",
}


def format_backbone(protocol: Protocol) -> str:
    """Return the backbone's name, with any qualification that must accompany its scores."""
    stand_in = " stand-in" * (protocol.lora.backbone == TINY)
    prompt = ", compact prompt: changed input" * (protocol.lora.prompt == "compact")
    return protocol.lora.backbone + stand_in + prompt


def format_system_id(system: str, protocol: Protocol) -> str:
    """Return the id of `system`, followed by the backbone if it is a LoRA system."""
    return f"{system} ({format_backbone(protocol)})" if system in LORA_SYSTEMS else system


def format_stand_in_note(systems: Iterable[str], protocol: Protocol) -> str:
    """Return a sentence to append if any of `systems` uses the stand-in backbone, else an empty string."""
    applies = protocol.lora.backbone == TINY and not set(systems).isdisjoint(LORA_SYSTEMS)
    return STAND_IN_NOTE * applies


class DisplayNames:
    """Names for tables and figures: the protocol's `display_names`, else the default name, else the id."""

    def __init__(self, protocol: Protocol, samples: pd.DataFrame) -> None:
        self._systems = SYSTEM_NAMES | protocol.display_names
        self._backbone = f" ({format_backbone(protocol)})"
        names = dict(samples[["sample_id", "name"]].dropna().to_numpy().tolist()) | protocol.display_names
        counts = Counter(names.values())
        self._samples = {key: name if counts[name] == 1 else f"{name} ({key})" for key, name in names.items()}

    def format_system(self, system: str) -> str:
        """Return the display name of `system`, followed by the backbone if it is a LoRA system."""
        return self._systems.get(system, system) + self._backbone * (system in LORA_SYSTEMS)

    def format_sample(self, sample: str) -> str:
        """Return the display name of `sample`. A name that two samples share is followed by the id."""
        return self._samples.get(sample, sample)

    def format_direction(self, source: str, target: str) -> str:
        """Return `source → target` in display names."""
        return f"{self.format_sample(source)} → {self.format_sample(target)}"
