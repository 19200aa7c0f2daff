"""The Dagster webserver and daemon in one process, for `romani ui`."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

from dagster._daemon import controller
from dagster._utils.log import configure_loggers
from dagster_webserver.cli import host_dagster_ui_with_workspace_process_context

from romani_assets.defs.instance import open_instance
from romani_assets.defs.workspace import StudyWorkspace

HOST = "127.0.0.1"
# Each poll takes about 0.1 s of a core from the runs.
BACKFILL_POLL_SECONDS = 2


def serve_ui(root: Path, port: int) -> None:
    """Serve the study at `root` on HOST and `port` until SIGINT or SIGTERM."""
    os.environ.update(ROMANI_STUDY=str(root), PYTHONWARNINGS="ignore")
    # Dagster has no setting for this interval. Its default of 30 s delays each stage of a backfill.
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = BACKFILL_POLL_SECONDS
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    configure_loggers(log_level="ERROR")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        instance = stack.enter_context(open_instance(root))
        workspace = stack.enter_context(StudyWorkspace(root, instance))
        daemons = [
            stack.enter_context(daemon) for daemon in controller.create_daemons_from_instance(instance)
        ]
        stack.enter_context(controller.DagsterDaemonController(workspace, daemons))
        host_dagster_ui_with_workspace_process_context(workspace, HOST, port, "", "warning")
