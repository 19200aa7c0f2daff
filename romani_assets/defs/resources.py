"""The resources of a run: the study, and the hardware that trains."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import dagster as dg

from romani_assets.defs.instance import register_run
from romani_assets.form_transfer.protocol import Compute
from romani_assets.migrations import migrate_study
from romani_assets.storage.memory import raise_gc_threshold
from romani_assets.storage.warehouse import try_publish_warehouse

GPU_POOL = "gpu"


class StudyResource(dg.ConfigurableResource):
    """A study directory.

    It is migrated when a run starts, and its warehouse is published when the run ends.
    """

    root: str
    # The CLI launches several runs, and publishes once after the last.
    publishes: bool = True

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        root = Path(self.root)
        migrate_study(root)
        with register_run(root, context.instance, context.run), raise_gc_threshold():
            try:
                yield self
            finally:
                if self.publishes and (notice := try_publish_warehouse(root)) and context.log:
                    context.log.warning(notice)


class ComputeResource(dg.ConfigurableResource, Compute):
    """Where and how adapters train. The defaults come from [compute] in the protocol."""
