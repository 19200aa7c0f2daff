"""Default hyperparameters for each backbone. Importing this module loads no torch."""

import json
from dataclasses import replace
from pathlib import Path

from romani_assets.neural.records import build_corruption_error
from romani_assets.neural.specs import Backbone, Hyperparameters

TINY = "tiny"
# Increment this with any change to the weights that tiny.py and tiny_strings.py produce.
TINY_RECIPE = 5
# The key of config.json that holds the version of tiny's pretraining recipe. Recipes up to 3 lack it.
RECIPE_KEY = "tiny_recipe"

_DEFAULTS = Hyperparameters(
    rank=8, alpha=16, dropout=0.05, learning_rate=1e-3, batch_size=16, max_epochs=30, patience=5
)
# Hyperparameters are part of an adapter's data version, so a released recipe's entry must never change.
_TINY_DEFAULTS_BY_RECIPE = {
    3: replace(_DEFAULTS, learning_rate=1e-2, max_epochs=5, patience=3),
    4: replace(
        _DEFAULTS,
        dropout=0.1,
        learning_rate=5e-3,
        max_epochs=5,
        target_modules=("v", "wi_0", "wi_1", "wo"),
    ),
    5: replace(
        _DEFAULTS,
        dropout=0.0,
        learning_rate=4e-3,
        max_epochs=7,
        target_modules=("q", "k", "v", "o", "wi_0", "wi_1", "wo"),
        augmentation=0.9,
    ),
}


def get_default_hyperparameters(backbone: Backbone) -> Hyperparameters:
    """Return the defaults for a located `backbone`. Those of `tiny` depend on its pretraining recipe."""
    if backbone.name != TINY:
        return _DEFAULTS
    config_path = Path(backbone.location, "config.json")
    try:
        recipe = json.loads(config_path.read_bytes()).get(RECIPE_KEY, 3)
    except ValueError:
        raise build_corruption_error(config_path) from None
    return _TINY_DEFAULTS_BY_RECIPE[min(recipe, max(_TINY_DEFAULTS_BY_RECIPE))]
