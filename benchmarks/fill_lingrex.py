"""LingRex's predictor with a linear SVM, in the configuration of the SIGTYP 2022 organizers.

python benchmarks/fill_lingrex.py TRAINING_TSV TEST_TSV

Prints JSON with the predictions by language and row, and the CPU seconds of fitting and predicting.
benchmarks/fill.py runs it with an interpreter that has lingrex and scikit-learn.
"""

import csv
import json
import sys
import time
from functools import partial
from pathlib import Path

from lingrex.reconstruct import OneHot, transform_alignment
from sklearn.svm import SVC

align = partial(transform_alignment, prosody=True, startend=True)


def read_rows(path: str) -> dict[str, dict[str, list[str]]]:
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    header, *rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return {row[0]: {k: v.split() for k, v in zip(header[1:], row[1:], strict=True) if v} for row in rows}


def main() -> None:
    train, test = map(read_rows, sys.argv[1:3])
    languages = sorted({language for row in [*train.values(), *test.values()] for language in row})
    predictions: dict[str, dict[str, str]] = {}
    started = time.process_time()
    for target in languages:
        sources = [language for language in languages if language != target]
        sites = []
        for row in train.values():
            if target in row and len(row) > 1:
                names = [name for name in [*sources, target] if name in row]
                sites += align([row[name] for name in names], names, [*sources, target], training=True)
        labels = [site.pop(len(sources)) for site in sites]
        # OneHot takes integers. Index 0 is a missing or unseen sound.
        codes = {"Ø": 0}
        matrix = [[codes.setdefault(value, len(codes)) for value in site] for site in sites]
        indices = [
            {code: i for i, code in enumerate(sorted({0, *column}))} for column in zip(*matrix, strict=True)
        ]

        def encode_sites(sites: list[list[object]], codes=codes, indices=indices) -> list[list[int]]:
            return [
                [index.get(codes.get(v), 0) for index, v in zip(indices, site, strict=True)] for site in sites
            ]

        one_hot = OneHot(encode_sites(sites))
        classifier = SVC(kernel="linear").fit(one_hot(encode_sites(sites)), labels)
        predictions[target] = {}
        for key, row in test.items():
            if row.get(target) == ["?"]:
                names = [name for name in sources if name in row]
                sites = align([row[name] for name in names], names, sources, training=False)
                sounds = classifier.predict(one_hot(encode_sites(sites)))
                predictions[target][key] = " ".join(
                    s for label in sounds for s in label.split(".") if s != "-"
                )
    print(json.dumps({"predictions": predictions, "cpu_seconds": time.process_time() - started}))


if __name__ == "__main__":
    main()
