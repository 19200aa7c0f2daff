telemetry:
  enabled: false
nux:
  enabled: false
# One run at a time holds the gpu pool.
concurrency:
  pools:
    default_limit: 1
    # Runs that need the pool start early and sleep on a lock, so that their start-up overlaps the training.
    op_granularity_run_buffer: 2
run_queue:
  dequeue_interval_seconds: 1
run_monitoring:
  enabled: true
  poll_interval_seconds: 10
  free_slots_after_run_end_seconds: 10
# Progress goes to the event log, so that no extra process has to follow stdout.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
