"""Progress reporting: a bar on a terminal, and periodic log records for pipes and Dagster's event log."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from typing import Self

from tqdm import tqdm

LOG_INTERVAL_SECONDS = 10

logger = logging.getLogger("romani_assets")


class ProgressBar:
    """Counts `total` units of work. Use it as a context manager."""

    def __init__(self, description: str, total: int, unit: str = "step") -> None:
        self._description, self._unit = description, unit
        self._bar = tqdm(desc=description, total=total, unit=unit, disable=None, leave=False, file=sys.stderr)
        self._started_at = self._logged_at = time.monotonic()
        self.completed, self.total = 0, total

    def advance(self, count: int = 1) -> None:
        """Add `count` completed units, and log the bar if LOG_INTERVAL_SECONDS have passed."""
        self.completed += count
        self._bar.total = self.total
        self._bar.update(count)
        if (now := time.monotonic()) - self._logged_at >= LOG_INTERVAL_SECONDS:
            self._logged_at = now
            meter = tqdm.format_meter(
                self.completed, self.total, now - self._started_at, prefix=self._description, unit=self._unit
            )
            logger.info(meter, extra={"is_on_terminal": not self._bar.disable})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()


def track_progress[T](items: Collection[T], description: str, unit: str = "step") -> Iterator[T]:
    """Yield each of `items` while a ProgressBar counts them."""
    with ProgressBar(description, len(items), unit) as bar:
        for item in items:
            yield item
            bar.advance()
