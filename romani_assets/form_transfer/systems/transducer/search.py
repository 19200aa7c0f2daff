"""Beam search over per-position outputs, vectorized across words."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from romani_assets.form_transfer.array_types import Floats, Integers
from romani_assets.form_transfer.arrays import get_offsets

# Takes the positions of the active words, and each hypothesis' state as a [state, word, hypothesis] array.
# Returns probabilities that broadcast to [word, hypothesis, candidate].
type Scorer = Callable[[Integers, Integers], Floats]


def beam_search(
    sizes: Integers, outputs: NDArray[np.object_], rows: Integers, score: Scorer, width: int
) -> list[dict[str, float]]:
    """Return each word's most probable output strings, with probabilities summed over derivations.

    The words have `sizes` positions, and `outputs[rows[position]]` has a position's candidate strings.
    The state of a hypothesis is its last two code points, latest first, and its last candidate index.
    """
    code_points = [[ord(text[-back]) if len(text) >= back else 0 for text in outputs.flat] for back in (1, 2)]
    last, second_last = np.reshape(code_points, (2, *outputs.shape))
    offsets = get_offsets(sizes)
    texts = np.full((len(sizes), width), "", dtype=object)
    states = np.zeros((3, *texts.shape), dtype=np.int64)
    probabilities = np.zeros(texts.shape)
    probabilities[:, 0] = 1.0
    for step in range(sizes.max()):
        active = np.flatnonzero(sizes > step)
        positions = offsets[active] + step
        extended = score(positions, states[:, active]) * probabilities[active, :, None]
        extended = extended.reshape(len(active), -1)
        best = np.argpartition(-extended, width, axis=1)[:, :width]
        probabilities[active] = np.take_along_axis(extended, best, axis=1)
        hypotheses, candidates = np.divmod(best, outputs.shape[1])
        parent, edit = (active[:, None], hypotheses), (rows[positions, None], candidates)
        first, second = states[0][parent], states[1][parent]
        second = np.where(second_last[edit], second_last[edit], np.where(last[edit], first, second))
        states[:, active] = np.where(last[edit], last[edit], first), second, candidates
        texts[active] = texts[parent] + outputs[edit]
        # Prevents underflow on very long texts, where only the order matters.
        probabilities[probabilities.max(axis=1) < 1e-200] *= 1e100
    return list(map(_merge_hypotheses, texts.tolist(), probabilities.tolist(), strict=True))


def _merge_hypotheses(texts: list[str], probabilities: list[float]) -> dict[str, float]:
    forms: defaultdict[str, float] = defaultdict(float)
    for text, probability in zip(texts, probabilities, strict=True):
        if probability and (form := " ".join(filter(None, text.split(" ")))):
            forms[form] += probability
    return forms
