"""Assets that both tasks share."""

from pathlib import Path

import pandas as pd

from romani_assets.defs.assets import AssetJob, table_asset
from romani_assets.storage.ledger import TEST_OPENINGS, read_openings

GROUP = "records"

JOB = AssetJob("record_openings", [GROUP], "Recording the opening of the sealed test")


@table_asset(
    TEST_OPENINGS,
    group_name=GROUP,
    code_version="1",
    settings=lambda snapshot: read_openings(snapshot.root).to_json(),
    # These append to the ledger, so this asset runs after them.
    optional=["test_predictions", "tibetan_test_predictions"],
)
def test_openings(root: Path) -> pd.DataFrame:
    return read_openings(root)
