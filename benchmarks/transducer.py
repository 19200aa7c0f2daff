"""The edit transducer beside Phonetisaurus, trained on a study's train rows and scored on its dev rows.

    pip install phonetisaurus
    python benchmarks/transducer.py STUDY [--repeats 3]

Times are CPU seconds of fitting and predicting, child processes included. The last line is JSON.
Phonetisaurus fails to train on a few dozen words, so the study must be larger than that.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import phonetisaurus

from romani_assets.api.prediction import read_dataset
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions, score_row
from romani_assets.form_transfer.systems.base import Example, Query, System
from romani_assets.form_transfer.systems.baselines import CopySource
from romani_assets.form_transfer.systems.pronoun_swap import PronounSwap
from romani_assets.form_transfer.systems.running import build_examples, build_queries
from romani_assets.form_transfer.systems.source_blind import SourceBlind
from romani_assets.form_transfer.systems.transducer import EditTransducer

# Phonetisaurus reserves spaces and some punctuation, so all but letters move to a private use area.
PRIVATE_USE = 0xE000


def escape_text(text: str) -> str:
    return "".join(
        chr(PRIVATE_USE + ord(character)) if character.isascii() and not character.isalpha() else character
        for character in text
    )


def unescape_text(text: str) -> str:
    return text.translate({PRIVATE_USE + code: code for code in range(128)})


class Phonetisaurus:
    """A joint n-gram model per direction, with the package's defaults. Where it has no output, it copies."""

    def fit(self, examples: Sequence[Example]) -> None:
        self._directory = tempfile.TemporaryDirectory()
        lexicons = defaultdict(list)
        for example in examples:
            lexicons[example[:2]].append(
                f"{escape_text(example.source_form)}\t{' '.join(escape_text(example.target_form))}\n"
            )
        self._models = {}
        for index, (direction, lines) in enumerate(lexicons.items()):
            Path(self._directory.name, "lexicon").write_text("".join(lines), encoding="utf-8")
            self._run("phonetisaurus-train", "--lexicon", "lexicon", "--seq2_del", "--dir_prefix", str(index))
            self._models[direction] = f"{index}/model.fst"

    def predict(self, queries: Sequence[Query]) -> list[str]:
        predictions = {}
        for direction, model in self._models.items():
            words = [escape_text(query.source_form) for query in queries if query[:2] == direction]
            Path(self._directory.name, "words").write_text("\n".join(words) + "\n", encoding="utf-8")
            for line in self._run(
                "phonetisaurus-apply", "--model", model, "--word_list", "words"
            ).splitlines():
                word, _, letters = line.partition("\t")
                predictions[*direction, unescape_text(word)] = unescape_text(letters.replace(" ", ""))
        return [predictions.get((*query[:2], query.source_form)) or query.source_form for query in queries]

    def _run(self, *command: str) -> str:
        environment = phonetisaurus.guess_environment()
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        return subprocess.run(
            command,
            cwd=self._directory.name,
            env=environment,
            check=True,
            capture_output=True,
            encoding="utf-8",
        ).stdout


SYSTEMS: dict[str, Callable[[], System]] = {
    "copy_source": CopySource,
    "source_blind": SourceBlind,
    "pronoun_swap": PronounSwap,
    "phonetisaurus": Phonetisaurus,
    "edit_transducer": EditTransducer,
}


def measure_system(
    create_system: Callable[[], System], rows: pd.DataFrame, options: ScoringOptions
) -> dict[str, float]:
    scores, seconds = [], 0.0
    for _, pair in rows.groupby("pair"):
        dev = pair[pair.partition == "dev"]
        examples, queries = list(build_examples(pair[pair.partition == "train"])), build_queries(dev)
        started = sum(os.times()[:4])
        system = create_system()
        system.fit(examples)
        predictions = system.predict(queries)
        seconds += sum(os.times()[:4]) - started
        for item, prediction, accepted in zip(dev.item_id, predictions, dev.accepted, strict=True):
            score = score_row(prediction, accepted, options)
            scores.append({"item": item, "cer": score.cer, "exact_match": score.exact_match})
    means = pd.DataFrame(scores).groupby("item").mean().mean()
    return {**means.round(4).to_dict(), "cpu_seconds": round(seconds, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run of each system counts")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.study)
    rows, options = dataset.get_rows(), dataset.scoring_options
    results = {}
    for name, create_system in SYSTEMS.items():
        runs = [measure_system(create_system, rows, options) for _ in range(arguments.repeats)]
        results[name] = min(runs, key=lambda run: run["cpu_seconds"])
    print(pd.DataFrame(results).T.to_string())
    speedup = results["phonetisaurus"]["cpu_seconds"] / results["edit_transducer"]["cpu_seconds"]
    print(json.dumps({"systems": results, "speedup": round(speedup, 1)}))


if __name__ == "__main__":
    main()
