"""Measure the CPU seconds of fitting on train and predicting dev, at 10 and 100 times the demo's items.

    python benchmarks/baselines.py [SYSTEM...]

The studies are synthetic and have one pair. Each figure is the minimum of three runs, under the garbage
collector settings of `romani run`. The output is JSON.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from romani_assets.form_transfer.demo.generate import DEMO_ITEMS, write_demo
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.splits.in_memory import prepare_dataset
from romani_assets.form_transfer.study import Study
from romani_assets.form_transfer.systems import character_rewrite, source_blind
from romani_assets.form_transfer.systems.registry import BUILT_IN_SYSTEMS, filter_non_neural
from romani_assets.form_transfer.systems.running import SystemContext, fit_system, predict_rows
from romani_assets.storage.memory import raise_gc_threshold


def measure_system(name: str, dataset: AuditedDataset) -> float:
    """Return the CPU seconds of one fit and prediction, with empty caches."""
    character_rewrite._extract_rewrites.cache_clear()
    source_blind._search_median.cache_clear()
    train, dev = dataset.get_rows(["train"]), dataset.get_rows(["dev"])
    context = SystemContext(dataset.protocol, dataset.study.root, dataset.varieties)
    start = time.process_time()
    predict_rows(fit_system(name, train, context), dev)
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, raise_gc_threshold():
        datasets = []
        for size in (10, 100):
            root = Path(directory, str(size))
            write_demo(root / "data", size * DEMO_ITEMS, pairs=1)
            datasets.append(prepare_dataset(Study(root)))
        print(json.dumps({"rows": [len(dataset.get_rows()) for dataset in datasets]}))
        for name in sys.argv[1:] or filter_non_neural(BUILT_IN_SYSTEMS):
            runs = [[measure_system(name, dataset) for dataset in datasets] for _ in range(3)]
            small, large = map(min, zip(*runs, strict=True))
            figures = {"10x": round(small, 4), "100x": round(large, 4), "growth": round(large / small, 1)}
            print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
