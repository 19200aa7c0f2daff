"""protocol.toml as validated, frozen settings."""

import itertools
import math
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Literal, Self

import webencodings
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from romani_assets.errors import InputError, Problem
from romani_assets.neural import specs

PROTOCOL_FILE = "data/protocol.toml"
SHARED_SCOPE = "shared"
MAX_TRIAL_COUNT = 256
_NO_PAIRS = 'no pairs. Add a [pairs] table with lines such as my-pair = ["A", "B"]'

type Ablation = Literal[
    "no_corrections",
    "positional_alignment",
    "with_check_rows",
    "stem_disjoint",
    "pattern_disjoint",
    "prompt_no_slot",
    "prompt_no_samples",
    "attention_modules",
    "leave_one_pair_out",
]


def validate_name(name: str) -> str:
    """Return `name`, or raise ValueError if it is not a valid Dagster partition key."""
    if not 0 < len(name) <= 100 or name != name.strip() or re.search(r"[|,\[\]\x00-\x1f]|\.\.", name):
        raise ValueError(
            f"{name!r} cannot be a name: use 1 to 100 characters, "
            "without | , [ ] or two dots, and with no space at either end"
        )
    return name


Name = Annotated[str, AfterValidator(validate_name)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(Settings):
    cldf: str | None = None


class Split(Settings):
    dev: Fraction = 0.1
    test: Fraction = 0.1
    seed: int = 1

    @model_validator(mode="after")
    def _validate_total(self) -> Self:
        if self.dev + self.test >= 1:
            raise ValueError("dev and test must add up to less than 1")
        return self


class Sweep(Settings):
    """The [lora.sweep] table. Each combination of the listed values is one trial."""

    learning_rate: tuple[PositiveFloat, ...] = ()
    rank: tuple[PositiveInt, ...] = ()
    alpha: tuple[PositiveFloat, ...] = ()
    dropout: tuple[DropoutRate, ...] = ()
    batch_size: tuple[PositiveInt, ...] = ()

    @property
    def grid(self) -> dict[str, list[float]]:
        return {name: list(dict.fromkeys(values)) for name, values in self if values}

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        if (count := math.prod(map(len, self.grid.values()))) > MAX_TRIAL_COUNT:
            raise ValueError(f"the grid has {count:,} trials, and the limit is {MAX_TRIAL_COUNT}")
        return self


class Lora(Settings):
    """The [lora] table. A setting that is None takes the backbone's default."""

    backbone: str = "google/byt5-small"
    revision: str | None = None
    seeds: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] = (1, 2, 3)
    rank: PositiveInt | None = None
    alpha: PositiveFloat | None = None
    dropout: DropoutRate | None = None
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt | None = None
    max_epochs: PositiveInt | None = None
    patience: PositiveInt | None = None
    prompt: specs.PromptStyle = "study"
    target_modules: tuple[str, ...] | None = None
    augmentation: Annotated[float, Field(ge=0, le=1)] | None = None
    sweep: Sweep = Sweep()

    @field_validator("seeds")
    @classmethod
    def _sort_seeds(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(seeds)))


class Compute(Settings):
    """The [compute] table: where training runs. It does not affect any data version."""

    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    group_size: PositiveInt | None = None
    fused_kernels: bool = specs.Compute.fused_kernels
    cluster: Literal["none", "slurm", "local"] = "none"
    partition: str | None = None
    account: str | None = None
    gpu_type: str | None = None
    constraint: str | None = None
    qos: str | None = None
    setup: list[str] = []
    sbatch: dict[str, str] = {}
    gpus: NonNegativeInt = 1
    cpus: PositiveInt = 4
    memory_gb: PositiveInt = 16
    time_limit_minutes: PositiveInt = 120
    fits_per_job: PositiveInt = 12

    @field_validator("sbatch", mode="before")
    @classmethod
    def _convert_values_to_text(cls, options: object) -> object:
        """Dagster's config schema allows one value type per mapping."""
        if not isinstance(options, dict):
            return options
        return {
            name: str(value).lower() if isinstance(value, int) else value for name, value in options.items()
        }


class Experiments(Settings):
    folds: Annotated[int, Field(ge=2)] = 5
    cross_validate_lora: bool = False
    ablations: tuple[Ablation, ...] = ()


class Release(Settings):
    """The [release] table: what the citation and the data statement of a release say."""

    authors: tuple[str, ...] = ()
    title: str | None = None
    version: str | None = None
    license: str | None = None
    url: str | None = None
    source: str | None = None


class Protocol(Settings):
    name: str
    pairs: dict[Name, tuple[Name, Name]] = {}
    every_pair_of: tuple[Name, ...] = ()
    gap_filling: bool | None = None
    synthetic: bool = False
    encoding: str | None = None
    systems: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    custom_systems: dict[Name, str] = {}
    display_names: dict[str, str] = {}
    source: Source = Source()
    split: Split = Split()
    lora: Lora = Lora()
    compute: Compute = Compute()
    experiments: Experiments = Experiments()
    release: Release = Release()

    @property
    def samples(self) -> list[str]:
        return list(dict.fromkeys(itertools.chain(*self.pairs.values())))

    @property
    def scopes(self) -> list[str]:
        return [SHARED_SCOPE, *self.pairs]

    def require_pairs(self) -> None:
        """Raise InputError if the protocol lists no pair."""
        if not self.pairs:
            raise InputError([Problem(PROTOCOL_FILE, None, f"has {_NO_PAIRS}.")])

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        if encoding is not None and webencodings.lookup(encoding) is None:
            raise ValueError(f"{encoding!r} is not a known code page; try windows-1250 or iso-8859-2")
        return encoding

    @model_validator(mode="after")
    def _expand_and_validate_pairs(self) -> Self:
        explicit_pairs = {frozenset(samples) for samples in self.pairs.values()}
        for samples in itertools.combinations(dict.fromkeys(self.every_pair_of), 2):
            if (
                frozenset(samples) not in explicit_pairs
                and self.pairs.setdefault("-".join(samples), samples) != samples
            ):
                raise ValueError(f"two pairs would be called {'-'.join(samples)!r}; name one under [pairs]")
        if not self.pairs and self.gap_filling is False:
            raise ValueError(_NO_PAIRS)
        seen: dict[frozenset[str], str] = {}
        for name, samples in self.pairs.items():
            if name == SHARED_SCOPE:
                raise ValueError(f"a pair cannot be called {name!r}, the scope of the shared adapter")
            if samples[0] == samples[1]:
                raise ValueError(f"pair {name!r} needs two different samples")
            if (duplicate := seen.setdefault(frozenset(samples), name)) != name:
                raise ValueError(f"pairs {duplicate!r} and {name!r} hold the same samples; keep one")
        return self


def parse_protocol(text: str) -> Protocol:
    """Parse and validate the TOML `text`. Raise InputError with every invalid setting."""
    try:
        return Protocol.model_validate(tomllib.loads(unicodedata.normalize("NFC", text)))
    except tomllib.TOMLDecodeError as error:
        raise InputError([Problem(PROTOCOL_FILE, None, f"is not valid TOML: {error}.")]) from None
    except ValidationError as error:
        raise InputError(Problem(PROTOCOL_FILE, None, _format_error(e)) for e in error.errors()) from None


def _list_keys() -> Iterator[tuple[str, str]]:
    """Yield each valid key with a description of its location in the file."""
    for name, field in Protocol.model_fields.items():
        yield name, "at the top of the file, above the first [table]"
        if isinstance(field.default, Settings):
            yield from ((key, f"under [{name}]") for key in type(field.default).model_fields)


def _format_error(error: ErrorDetails) -> str:
    path = ".".join(str(step) for step in error["loc"] if step != "[key]")
    key = str(error["loc"][-1]) if error["loc"] else ""
    locations = dict(_list_keys())
    misplaced_in_pairs = error["loc"][:1] == ("pairs",) and key in locations and error["type"] == "tuple_type"
    if error["type"] == "extra_forbidden" or misplaced_in_pairs:
        matches = get_close_matches(key.lower(), locations, n=1, cutoff=0.5)
        hint = (
            f"Did you mean {matches[0]!r}, {locations[matches[0]]}?" if matches else "See docs/protocol.md."
        )
        return f"unknown key {path!r}. {hint}"
    message = error["msg"].removeprefix("Value error, ")
    return f"{path}: {message}." if path else f"{message}."
