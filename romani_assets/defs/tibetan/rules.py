"""The learned rules, the hand-written rules, and their export to botok."""

from pathlib import Path

import dagster as dg
import pandas as pd
from pydantic import Field

from romani_assets.defs.assets import table_asset
from romani_assets.defs.tibetan.gold import GROUP
from romani_assets.storage.tables import Store
from romani_assets.tibetan import tables
from romani_assets.tibetan.files import StudyFiles
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.opened_test import compute_model_hash, migrate_test_predictions, resolve_max_rules
from romani_assets.tibetan.rule_impact import score_manual_rules
from romani_assets.tibetan.study import load_current_model

# The assets that determine the result of load_current_model.
MODEL_DEPS = ["tibetan_rules", "tibetan_rules_file"]


class LearningConfig(dg.Config):
    min_gain: int | None = Field(
        None,
        gt=0,
        description="How many more tokens a rule must correct than it makes wrong. Unset: as last time.",
    )
    append: bool | None = Field(
        None, description="Keep the rules, and only append exceptions for reviewed lines."
    )


class ExportConfig(dg.Config):
    max_rules: int | None = Field(
        None,
        ge=-1,
        description="The maximum number of botok rules, or -1 for the default. Unset: as last time.",
    )


@table_asset(
    *(tables.RULES, tables.POS_RULES, tables.LEXICON, tables.REVIEW_CONFLICTS),
    group_name=GROUP,
    code_version="3",
    deps=["tibetan_pack_files"],
    has_files=lambda snapshot: StudyFiles(snapshot.root).model_path.exists(),
)
def tibetan_rules(
    root: Path, store: Store, tibetan_gold: pd.DataFrame, config: LearningConfig
) -> list[pd.DataFrame]:
    from romani_assets.tibetan import learning

    files = StudyFiles(root)
    migrate_test_predictions(files, store)
    model, conflicts = learning.learn_model(files, tibetan_gold, config.min_gain, bool(config.append))
    model.save(files.model_path)
    return [
        learning.build_rules_frame(model.rule_sets[model.matcher_name]),
        learning.build_rules_frame(model.tagger),
        learning.build_lexicon_frame(model),
        learning.build_conflict_frame(conflicts),
    ]


@table_asset(tables.TAGS, group_name=GROUP, code_version="1", deps=["tibetan_rules"])
def tibetan_tags(root: Path, tibetan_gold: pd.DataFrame) -> pd.DataFrame:
    from romani_assets.tibetan.learning import build_tags_frame

    return build_tags_frame(Model.load(StudyFiles(root).model_path), tibetan_gold)


@table_asset(tables.MANUAL_RULES, group_name=GROUP, code_version="1", deps=MODEL_DEPS)
def tibetan_manual_rules(root: Path, tibetan_gold: pd.DataFrame) -> pd.DataFrame:
    return score_manual_rules(load_current_model(StudyFiles(root)), tibetan_gold)


@table_asset(tables.EXPORT, group_name=GROUP, code_version="2", deps=MODEL_DEPS)
def tibetan_export(root: Path, store: Store, config: ExportConfig) -> pd.DataFrame:
    from romani_assets.tibetan.botok_export.compiler import export_model

    model = load_current_model(StudyFiles(root))
    max_rules = resolve_max_rules(store.load(tables.EXPORT), config.max_rules)
    exported = export_model(model, max_rules)
    rule_counts = len(exported.botok_rules), exported.learned_rule_count
    model_hash = compute_model_hash(model, max_rules)
    return tables.EXPORT.from_rows([(max_rules, *rule_counts, not model.pack.files, model_hash)])
