"""The systems that a study can name: their selection, versions and classes."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from romani_assets.errors import InputError, Problem, StudyError, format_suggestion
from romani_assets.form_transfer.protocol import PROTOCOL_FILE, Protocol
from romani_assets.form_transfer.systems.base import System
from romani_assets.form_transfer.systems.custom import hash_sources, import_target

COPY, SOURCE_BLIND = CONTROL_SYSTEMS = ("copy_source", "source_blind")
SUFFIX_RULE, EDIT_TRANSDUCER = "suffix_rule_with_backoff", "edit_transducer"
LORA_SHARED, LORA_SPECIALIZED, LORA_MATCHED = LORA_SYSTEMS = (
    "lora_shared",
    "lora_specialized",
    "lora_shared_matched",
)
OPT_IN = (LORA_MATCHED,)

# Each system's class, which is imported lazily, and its version. Increment it when its predictions change.
_BUILT_IN = {
    COPY: ("baselines:CopySource", 1),
    SOURCE_BLIND: ("source_blind:SourceBlind", 1),
    "source_form_lookup": ("baselines:SourceFormLookup", 1),
    SUFFIX_RULE: ("suffix_rule:SuffixRuleWithBackoff", 1),
    "character_rewrite_pair": ("character_rewrite:CharacterRewritePair", 1),
    "pronoun_swap": ("pronoun_swap:PronounSwap", 1),
    EDIT_TRANSDUCER: ("transducer:EditTransducer", 2),
}
BUILT_IN_SYSTEMS = (*_BUILT_IN, *LORA_SYSTEMS)
GAP_FILLING_SYSTEMS = ("majority_vote", "nearest_variety_copy", "single_source_transducer", "multi_source")


class SystemOptions(NamedTuple):
    """The class attributes that a custom system may set, with their defaults."""

    # Fit one instance on the rows of all pairs instead of one per pair.
    fit_all_pairs: bool = False
    run_experiments: bool = True


def list_allowed_systems(protocol: Protocol) -> list[str]:
    """Return the controls and the protocol's `systems`, or every system if that is unset."""
    known = [*_BUILT_IN, *protocol.custom_systems, *LORA_SYSTEMS]
    messages = [
        f"custom_systems: {name!r} is a built-in name."
        for name in protocol.custom_systems
        if name in BUILT_IN_SYSTEMS
    ]
    messages += [
        f"systems: {name!r} is unknown.{format_suggestion(name, known)}"
        for name in protocol.systems or ()
        if name not in known
    ]
    if messages:
        raise InputError(Problem(PROTOCOL_FILE, None, message) for message in messages)
    return [name for name in known if name in CONTROL_SYSTEMS or name in (protocol.systems or known)]


def select_systems(protocol: Protocol, names: Sequence[str] | None = None) -> list[str]:
    """Validate `names` and return them with the controls. The default is all that the protocol runs."""
    allowed = list_allowed_systems(protocol)
    if not names:
        return [name for name in allowed if protocol.systems or name not in OPT_IN]
    for name in names:
        if name not in allowed:
            raise StudyError(
                f"This study has no system {name!r}.{format_suggestion(name, allowed)} "
                f"It has {', '.join(allowed)}."
            )
    return [name for name in allowed if name in CONTROL_SYSTEMS or name in names]


def filter_non_neural(systems: Sequence[str]) -> list[str]:
    """Return the members of `systems` that are not LoRA systems."""
    return [name for name in systems if name not in LORA_SYSTEMS]


def filter_neural(systems: Sequence[str]) -> list[str]:
    """Return the LoRA systems in `systems`."""
    return [name for name in systems if name in LORA_SYSTEMS]


def get_system_version(name: str, protocol: Protocol, root: Path) -> object:
    """Return a JSON value that changes with the code of a non-neural system. No custom code is executed."""
    if name in _BUILT_IN:
        return _BUILT_IN[name][1]
    target = protocol.custom_systems[name]
    return target, hash_sources(target, root)


def get_system_options(name: str, protocol: Protocol, root: Path) -> SystemOptions:
    """Return the options of system `name`. This imports a custom system's module."""
    if name in BUILT_IN_SYSTEMS:
        return SystemOptions()
    factory = import_system(name, protocol, root)
    return SystemOptions(*(bool(getattr(factory, *item)) for item in SystemOptions._field_defaults.items()))


def import_system(name: str, protocol: Protocol, root: Path) -> Callable[..., System]:
    """Return the class of the non-neural system `name`. `root` is the study directory."""
    if name in _BUILT_IN:
        return pkgutil.resolve_name(f"{__package__}.{_BUILT_IN[name][0]}")
    try:
        return cast("Callable[..., System]", import_target(protocol.custom_systems[name], root))
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise _build_custom_error(name, protocol, error) from None


def create_system(name: str, protocol: Protocol, root: Path, varieties: Mapping[str, str]) -> System:
    """Return an unfitted instance of `name`. `varieties` maps sample ids to variety names."""
    factory = import_system(name, protocol, root)
    if name in _BUILT_IN:
        return factory(varieties) if name == SUFFIX_RULE else factory()
    try:
        system = factory()
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise _build_custom_error(name, protocol, error) from None
    if not isinstance(system, System):
        raise _build_custom_error(name, protocol, "it needs the methods fit(examples) and predict(queries)")
    return system


def _build_custom_error(name: str, protocol: Protocol, cause: object) -> InputError:
    message = (
        f"custom_systems.{name}: cannot create {protocol.custom_systems[name]!r} ({cause}). "
        'Write "module:Class", for a module in the study directory or an installed one.'
    )
    return InputError([Problem(PROTOCOL_FILE, None, message)])
