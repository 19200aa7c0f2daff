"""Numbers and lists as reports print them. A missing value is an en dash."""

from collections.abc import Iterable

import pandas as pd


def format_decimal(value: float, signed: bool = False, digits: int = 3) -> str:
    """Format `value` with a typographic minus. `signed` adds a plus, unless the value rounds to zero."""
    if pd.isna(value):
        return "–"
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z.{digits}f}".replace("-", "−").replace("inf", "∞")


def format_percent(share: float) -> str:
    """Format a share from 0 to 1 as a percentage with one decimal."""
    return "–" if pd.isna(share) else f"{share:.1%}"


def format_integer(number: float | None) -> str:
    """Format `number` with thousands separators."""
    return "–" if number is None or pd.isna(number) else f"{round(number):,}"


def format_interval(low: float, high: float, signed: bool = False) -> str:
    """Format an interval as `low to high`."""
    return f"{format_decimal(low, signed)} to {format_decimal(high, signed)}"


def format_p_value(p_value: float) -> str:
    """Format `p_value` as `< 0.001`, or with three decimals."""
    return "< 0.001" if p_value < 0.001 else format_decimal(p_value)


def format_difference(mean: float, low: float, high: float, p_value: float) -> list[str]:
    """Return the table cells of a paired difference: its signed mean, its interval and its p-value."""
    return [format_decimal(mean, True), format_interval(low, high, True), format_p_value(p_value)]


def format_list(names: Iterable[str], limit: int = 12) -> str:
    """Join `names` as `a, b and c`, replacing those after the first `limit` with their count."""
    items = list(names)
    *others, last = items if len(items) <= limit + 1 else [*items[:limit], f"{len(items) - limit:,} more"]
    return f"{', '.join(others)} and {last}" if others else last


def pluralize(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, with an s unless the count is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
