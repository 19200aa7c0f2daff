"""The distance matrix and the tree in the Nexus and Newick formats."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from unicodedata import normalize

import pandas as pd

from romani_assets.form_transfer.distances.clustering import build_linkage


def build_labels(samples: Iterable[str], format_name: Callable[[str], str]) -> dict[str, str]:
    """Map each sample to a unique label without spaces or punctuation, which many programs misread."""
    labels = {s: re.sub(r"\W+", "_", normalize("NFC", format_name(s))).strip("_") for s in samples}
    # Nexus ignores case, and reads a number as the index of a taxon.
    labels = {s: f"sample_{label}" if not label or label.isdigit() else label for s, label in labels.items()}
    while True:
        counts = Counter(label.casefold() for label in labels.values())
        if len(counts) == len(labels):
            return labels
        labels = {
            sample: f"{label}_{index}" if counts[label.casefold()] > 1 else label
            for index, (sample, label) in enumerate(labels.items(), 1)
        }


def format_newick(clusters: pd.DataFrame, labels: dict[str, str]) -> str:
    """Format SAMPLE_CLUSTERS, with the support in percent as the label of each inner node but the root."""
    leaves, merges = build_linkage(clusters)
    nodes = [(labels[sample], 0.0) for sample in leaves]
    supports = [*(f"{100 * support:.0f}" for support in clusters["support"].iloc[:-1]), ""]
    for (left, right, distance, _), support in zip(merges, supports, strict=True):
        # A path between two leaves goes up and down, so a node's height is half of its distance.
        children = (nodes[int(index)] for index in (left, right))
        branches = ",".join(f"{text}:{distance / 2 - height:z.6f}" for text, height in children)
        nodes.append((f"({branches}){support}", distance / 2))
    return f"{nodes[-1][0]};"


def format_nexus(distances: pd.DataFrame, clusters: pd.DataFrame, labels: dict[str, str]) -> str:
    """Format the TAXA, DISTANCES and TREES blocks for the samples of the tree."""
    leaves = list(clusters["samples"].iloc[-1])
    matrix = distances.pivot(index="sample_a", columns="sample_b", values="distance").loc[leaves, leaves]
    rows = [
        f"    {labels[sample]} {' '.join(f'{value:.6f}' for value in values)}"
        for sample, values in zip(leaves, matrix.fillna(0).to_numpy(), strict=True)
    ]
    dimensions = f"  DIMENSIONS NTAX={len(leaves)};"
    lines = [
        "#NEXUS",
        *("BEGIN TAXA;", dimensions, f"  TAXLABELS {' '.join(labels[sample] for sample in leaves)};", "END;"),
        *("BEGIN DISTANCES;", dimensions, "  FORMAT TRIANGLE=BOTH DIAGONAL LABELS;"),
        *("  MATRIX", *rows, "  ;", "END;"),
        *("BEGIN TREES;", f"  TREE upgma = [&R] {format_newick(clusters, labels)}", "END;"),
    ]
    return "\n".join(lines) + "\n"
