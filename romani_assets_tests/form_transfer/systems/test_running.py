import pandas as pd
import pytest

from romani_assets.errors import InputError, StudyError
from romani_assets.form_transfer.protocol import parse_protocol
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.systems.base import Query
from romani_assets.form_transfer.systems.registry import (
    BUILT_IN_SYSTEMS,
    filter_non_neural,
    get_system_options,
    get_system_version,
    select_systems,
)
from romani_assets.form_transfer.systems.running import SystemContext, fit_system, predict_rows
from romani_assets.storage.files import hash_file

PAIRS = 'name = "x"\n[pairs]\np = ["A", "B"]\n'
PROTOCOL = parse_protocol(PAIRS + '[custom_systems]\nmine = "my_system:Mine"')
LOGGING_SYSTEM = """
from pathlib import Path

def log(line):
    with Path(__file__).with_name("calls.log").open("a", encoding="utf-8") as file:
        print(line, file=file)

class Mine:
    def fit(self, examples):
        log("fit")

    def predict(self, queries):
        log(" ".join(query.source_sample + query.source_form for query in queries))
        return [query.source_form.upper() for query in queries]
"""


def build_rows(pairs):
    records = [
        (*samples, "UNK", *forms, str(item))
        for item, (left, right) in enumerate(pairs)
        for samples, forms in (("AB", (left, right)), ("BA", (right, left)))
    ]
    return pd.DataFrame(records, columns=[*Query._fields, "target_form", "item_id"]).reset_index(
        names="row_id"
    )


ROWS = build_rows([("b", "x"), ("a", "y")])


def predict_custom(root, train=ROWS, rows=ROWS, **options):
    system = fit_system("mine", train, SystemContext(PROTOCOL, root, {}, **options))
    return predict_rows(system, rows)["prediction"].tolist()


def read_calls(root):
    return (root / "calls.log").read_text(encoding="utf-8").splitlines()


def test_controls_are_added_to_every_selection():
    expected = ["copy_source", "source_blind", "pronoun_swap"]
    restricted = parse_protocol('systems = ["pronoun_swap"]\n' + PAIRS)
    assert select_systems(restricted) == select_systems(PROTOCOL, ["pronoun_swap"]) == expected
    assert select_systems(restricted, ["source_blind"]) == expected[:2]


def test_each_call_has_one_source_sample_and_sorted_queries(tmp_path):
    (tmp_path / "my_system.py").write_text(LOGGING_SYSTEM)
    assert predict_custom(tmp_path) == ["B", "X", "A", "Y"]
    assert read_calls(tmp_path) == ["fit", "Aa Ab", "Bx By"]


def test_custom_predictions_are_cached_by_query_version_and_training_data(tmp_path):
    (tmp_path / "my_system.py").write_text(LOGGING_SYSTEM)
    cache = {"prediction_cache_directory": tmp_path / "cache"}
    predict_custom(tmp_path, rows=ROWS[:1], **cache)
    assert predict_custom(tmp_path, train=ROWS[::-1], rows=ROWS[:1], **cache) == ["B"]
    assert read_calls(tmp_path) == ["fit", "Ab"]
    assert predict_custom(tmp_path, rows=ROWS[::2], **cache) == ["B", "A"]
    predict_custom(tmp_path, train=ROWS[:2], rows=ROWS[:1], **cache)
    assert read_calls(tmp_path)[2:] == ["fit", "Aa", "fit", "Ab"]
    (tmp_path / "my_system.py").write_text(LOGGING_SYSTEM.replace("upper", "lower"))
    assert predict_custom(tmp_path, rows=ROWS[:1], **cache) == ["b"]


def test_version_of_a_single_file_is_its_hash_and_executes_nothing(tmp_path):
    (tmp_path / "my_system.py").write_text("import json, pandas\nraise SystemExit")
    expected = ("my_system:Mine", [hash_file(tmp_path / "my_system.py")])
    assert get_system_version("mine", PROTOCOL, tmp_path) == expected


def test_editing_a_transitive_import_changes_version_and_predictions(tmp_path):
    (tmp_path / "my_rules").mkdir()
    (tmp_path / "my_rules/entry.py").write_text("from .suffix import SUFFIX")
    (tmp_path / "my_system.py").write_text(
        "class Mine:\n def fit(self, examples): pass\n def predict(self, queries):\n"
        "  from my_rules import entry\n  return [q.source_form + entry.SUFFIX for q in queries]"
    )
    versions = []
    for suffix in "12":
        (tmp_path / "my_rules/suffix.py").write_text(f"SUFFIX = '{suffix}'")
        versions.append(get_system_version("mine", PROTOCOL, tmp_path))
        assert predict_custom(tmp_path)[0] == f"b{suffix}"
    (tmp_path / "unused.py").touch()
    assert versions[0] != versions[1] == get_system_version("mine", PROTOCOL, tmp_path)


def test_options_are_class_attributes(tmp_path):
    (tmp_path / "my_system.py").write_text("class Mine:\n fit_all_pairs = True\n run_experiments = False")
    assert get_system_options("mine", PROTOCOL, tmp_path) == (True, False)
    assert get_system_options("copy_source", PROTOCOL, tmp_path) == (False, True)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("class Mine(", InputError, "cannot create 'my_system:Mine'"),
        ("class Mine: pass", InputError, "needs the methods"),
        (LOGGING_SYSTEM.replace("return [", "return ['x'] + ["), StudyError, "one string per query, 2 in"),
    ],
)
def test_invalid_custom_systems_are_reported(tmp_path, source, error, message):
    (tmp_path / "my_system.py").write_text(source)
    with pytest.raises(error, match=message):
        predict_custom(tmp_path)


def test_built_in_systems_use_segments_and_custom_systems_plain_text(tmp_path):
    stems = ["ib", "av", "on", "el", "ur", "am"]
    rows = build_rows([(f"tʃʰ{stem}", f"s{stem}") for stem in stems])
    codec = SegmentCodec(["tʃʰ", *stem] for stem in stems)
    system = fit_system("edit_transducer", rows, SystemContext(PROTOCOL, tmp_path, {}, codec))
    assert predict_rows(system, build_rows([("tʃʰom", "som")]))["prediction"].tolist() == ["som", "tʃʰom"]
    correspondence = system.list_correspondences().iloc[0]
    assert (correspondence["source"], correspondence["target"]) == ("tʃʰ", "s")
    assert all(example.startswith("tʃʰ") for example in correspondence["examples"])
    (tmp_path / "my_system.py").write_text(LOGGING_SYSTEM)
    predict_custom(tmp_path, rows, rows[:1], codec=codec)
    assert read_calls(tmp_path) == ["fit", "Atʃʰib"]


@pytest.mark.parametrize("name", filter_non_neural(BUILT_IN_SYSTEMS))
def test_cached_model_is_reused_until_its_rows_change(name, tmp_path, monkeypatch):
    context, path = SystemContext(PROTOCOL, tmp_path, {}), tmp_path / "model.pickle"
    expected = predict_rows(fit_system(name, ROWS, context, path), ROWS)
    monkeypatch.delattr("romani_assets.form_transfer.systems.running.create_system")
    pd.testing.assert_frame_equal(predict_rows(fit_system(name, ROWS, context, path), ROWS), expected)
    with pytest.raises(NameError, match="create_system"):
        predict_rows(fit_system(name, ROWS[:2], context, path), ROWS)
