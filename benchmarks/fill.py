"""Benchmarks of the multi_source gap-filling system. Times are CPU seconds, and the last line is JSON.

python benchmarks/fill.py sigtyp DIRECTORY [--lingrex PYTHON] [--sets NAME ...] [--shares 0.10 0.50]
python benchmarks/fill.py suspects FORMS_CSV [--seeds 3]
python benchmarks/fill.py scale [--samples 120] [--items 1000]

DIRECTORY has the data sets of the SIGTYP 2022 shared task. PYTHON is an interpreter with lingrex and
scikit-learn; LingRex needs LingPy, which is GPL, so keep it in an environment of its own. FORMS_CSV is the
form table of a CLDF wordlist. `scale` uses synthetic data.
"""

import argparse
import csv
import json
import random
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from romani_assets.form_transfer.fill.explanations import explain_predictions
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.fill.patterns import find_correspondence_patterns
from romani_assets.form_transfer.fill.running import list_gaps, predict_cells
from romani_assets.form_transfer.fill.suspects import find_suspect_forms
from romani_assets.form_transfer.fill.wide import fill_gaps

PLANTED_COUNT, QUEUE_LENGTH = 50, 100
CONSONANTS, VOWELS = "ptkbdgmnlrsvzhjčšx", "aeiouə"


def read_tsv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False, quoting=csv.QUOTE_NONE, index_col=0)


def count_edits(expected: list[str], predicted: list[str]) -> tuple[int, int]:
    """Return the edits and length of the shared task's alignment: match 1, mismatch -1 and gap -1."""
    row = [(-j, j, j) for j in range(len(expected) + 1)]
    for i, predicted_segment in enumerate(predicted, 1):
        previous, row = row, [(-i, i, i)]
        for j, expected_segment in enumerate(expected, 1):
            steps = (
                (previous[j], False),
                (previous[j - 1], expected_segment == predicted_segment),
                (row[-1], False),
            )
            cells = [
                (score + 2 * match - 1, edits + 1 - match, size + 1) for (score, edits, size), match in steps
            ]
            row.append(max(cells, key=lambda cell: cell[0]))
    return row[-1][1:]


def score_table(solutions: pd.DataFrame, predictions: pd.DataFrame) -> dict[str, float]:
    """Average within each language and then over languages."""
    records = []
    for (row, language), expected in solutions.stack().items():
        if expected:
            edits, length = count_edits(expected.split(), predictions.at[row, language].split())
            records.append((language, edits, edits / length, edits == 0))
    scores = pd.DataFrame(records, columns=["language", "distance", "normalized", "exact_match"])
    return scores.groupby("language").mean().mean().to_dict()


def run_sigtyp(arguments: argparse.Namespace) -> dict[str, object]:
    records = []
    for share in arguments.shares:
        for name in arguments.sets or sorted(p.name for p in arguments.directory.iterdir() if p.is_dir()):
            paths = [
                arguments.directory / name / f"{kind}-{share}.tsv"
                for kind in ("training", "test", "solutions")
            ]
            train, test, solutions = map(read_tsv, paths)
            started = time.process_time()
            results = {
                "multi_source": (fill_gaps(test, train, segmented=True), time.process_time() - started)
            }
            if arguments.lingrex:
                command = [arguments.lingrex, Path(__file__).with_name("fill_lingrex.py"), *paths[:2]]
                output = json.loads(subprocess.check_output(command))
                results["lingrex_svm"] = pd.DataFrame(output["predictions"]), output["cpu_seconds"]
            for system, (filled, seconds) in results.items():
                scores = score_table(solutions, filled)
                records.append(
                    {"share": share, "system": system, "set": name, **scores, "cpu_seconds": seconds}
                )
    table = pd.DataFrame(records).set_index(["share", "system", "set"]).sort_index()
    print(table.round(4).to_string())
    groups = table.groupby(["share", "system"])
    summary = groups.mean().assign(median_cpu_seconds=groups["cpu_seconds"].median()).round(4)
    return {"means": summary.reset_index().to_dict("records")}


def plant_error(form: str, letters: str, rng: random.Random) -> str:
    """Apply one substitution, deletion, insertion or transposition, with a letter drawn from `letters`."""
    while True:
        index, letter = rng.randrange(len(form)), rng.choice(letters)
        tail = form[index:]
        tails = letter + tail[1:], tail[1:], letter + tail, tail[1:2] + tail[0] + tail[2:]
        if (result := form[:index] + rng.choice(tails)) != form:
            return result


def run_suspects(arguments: argparse.Namespace) -> dict[str, object]:
    """Plant errors in any forms, and in the forms that at least two other samples have too."""
    names = {"Language_ID": "sample_id", "Parameter_ID": "item_id", "Form": "form"}
    clean = pd.read_csv(arguments.forms, dtype=str, keep_default_na=False)[list(names)].rename(columns=names)
    clean = clean.assign(slot="UNK", form_index=clean.groupby(["sample_id", "item_id"]).cumcount())
    letters = clean.groupby("sample_id")["form"].sum().str.replace(" ", "")
    is_long = clean["form"].str.len() >= 3
    is_shared = clean.groupby(["item_id", "form"])["sample_id"].transform("nunique") >= 3
    counts: dict[str, list[int]] = {}
    for population, mask in (("any_form", is_long), ("shared_form", is_long & is_shared)):
        for seed in range(arguments.seeds):
            forms, rng = clean.copy(), random.Random(seed)
            planted = rng.sample(list(clean.index[mask]), PLANTED_COUNT)
            for row in planted:
                forms.at[row, "form"] = plant_error(
                    forms.at[row, "form"], letters[forms.at[row, "sample_id"]], rng
                )
            model = MultiSource()
            model.fit(forms)
            queue = find_suspect_forms(model, forms).head(QUEUE_LENGTH)
            counts.setdefault(population, []).append(len(queue.merge(forms.loc[planted])))
    return {"planted": PLANTED_COUNT, "queue_length": QUEUE_LENGTH, "found_by_seed": counts}


def generate_family(sample_count: int, item_count: int) -> pd.DataFrame:
    """Evolve a synthetic wordlist along a random tree, with sound changes, replaced words and 10% gaps."""
    rng = random.Random(0)

    def generate_word() -> str:
        return "".join(rng.choice(CONSONANTS) + rng.choice(VOWELS) for _ in range(rng.randint(2, 4)))

    def mutate_word(word: str, old: str, new: str) -> str:
        draw = rng.random()
        word = plant_error(word, VOWELS, rng) if draw < 0.04 and len(word) > 2 else word
        return generate_word() if draw > 0.97 else word.replace(old, new)

    lexicons = [[generate_word() for _ in range(item_count)]]
    while len(lexicons) < sample_count:
        old, new = rng.sample(rng.choice([CONSONANTS, VOWELS]), 2)
        context = rng.choice(["", rng.choice(VOWELS if old in CONSONANTS else CONSONANTS)])
        lexicons.append([mutate_word(word, old + context, new + context) for word in rng.choice(lexicons)])
    records = [
        (f"s{s}", str(i), "UNK", word) for s, words in enumerate(lexicons) for i, word in enumerate(words)
    ]
    forms = pd.DataFrame(records, columns=["sample_id", "item_id", "slot", "form"]).assign(form_index=0)
    return forms[np.random.default_rng(0).random(len(forms)) >= 0.1]


def run_scale(arguments: argparse.Namespace) -> dict[str, object]:
    forms, model = generate_family(arguments.samples, arguments.items), MultiSource()
    stages = {
        "fit": lambda: model.fit(forms),
        "fill_and_explain": lambda: explain_predictions(
            model, forms, predict_cells(model, forms, list_gaps(forms))
        ),
        "suspects": lambda: find_suspect_forms(model, forms),
        "patterns": lambda: find_correspondence_patterns(model),
    }
    seconds = {}
    for name, stage in stages.items():
        started = time.process_time()
        stage()
        seconds[name] = round(time.process_time() - started, 1)
    return {"cpu_seconds": seconds, "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    sigtyp, suspects, scale = map(commands.add_parser, ("sigtyp", "suspects", "scale"))
    sigtyp.add_argument("directory", type=Path)
    sigtyp.add_argument("--lingrex", type=Path)
    sigtyp.add_argument("--sets", nargs="+")
    sigtyp.add_argument("--shares", nargs="+", default=["0.10", "0.50"])
    suspects.add_argument("forms", type=Path)
    suspects.add_argument("--seeds", type=int, default=3)
    scale.add_argument("--samples", type=int, default=120)
    scale.add_argument("--items", type=int, default=1000)
    for command, run in ((sigtyp, run_sigtyp), (suspects, run_suspects), (scale, run_scale)):
        command.set_defaults(run=run)
    arguments = parser.parse_args()
    print(json.dumps(arguments.run(arguments)))


if __name__ == "__main__":
    main()
