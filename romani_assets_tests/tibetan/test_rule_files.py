import pytest

from romani_assets.errors import InputError, StudyError
from romani_assets.tibetan.botok_export.compiler import export_model
from romani_assets.tibetan.explain import find_changes
from romani_assets.tibetan.rule_files import apply_rule_file
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets_tests.tibetan.support import list_rules, read_demo

ROOT = '\tobject.tag == "P" : object.conclusion = "P"'


def format_rule(depth, label="NN", **tests):
    condition = " and ".join(f'object.{key} == "{value}"' for key, value in tests.items())
    return "\t" * depth + f'{condition} : object.conclusion = "{label}"'


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")


def test_an_edited_file_replaces_the_rules(untrained, tmp_path):
    (tmp_path / "mine.RDR").write_text(format_rule(1, word="ཁང་པ་"), encoding="utf-16")
    assert Segmenter(apply_rule_file(untrained, tmp_path / "mine.RDR")).segment("ཁང་པ།") == "ཁང་ པ །"


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([format_rule(2, wrod="ཀ་")], "wrod is not a key.*Did you mean 'word'"),
        ([format_rule(2, "B", word="ཀ་")], "B is not a tag"),
        ([format_rule(2, word="ཁང་པ")], 'Write "ཁང་པ་"'),
        ([format_rule(2, lastSyllable="པ་")], "one syllable with no tsek"),
        ([format_rule(2, nextWord1="།")], "beyond punctuation"),
        ([format_rule(2, size="5")], "one of 1, 2, 3, 4"),
        ([format_rule(2, word="ཀ་ཁ་")], "max-match never gives the token"),
        ([format_rule(1, word="ཁང་པ་")], "shadowed by row 1"),
        ([format_rule(1, size="2")], "shadowed by row 1"),
        ([format_rule(2, size="2"), format_rule(2, "P", word="ཁང་པ་")], "shadowed by row 2"),
        ([format_rule(2, word="ལ་ལ་"), format_rule(3, word="ཁང་པ་")], "contradicts word"),
        ([format_rule(2, size="3"), format_rule(3, word="ཁང་པ་")], "contradicts size"),
    ],
)
def test_a_rule_that_can_never_apply_is_reported_by_row(untrained, tmp_path, rules, message):
    write_files(tmp_path, {"mine.RDR": "\n".join([ROOT, *rules])})
    with pytest.raises(InputError, match=message) as error:
        apply_rule_file(untrained, tmp_path / "mine.RDR")
    assert [problem.row for problem in error.value.problems] == [len(rules) + 1]


def test_a_dictionary_entry_without_its_tsek_is_reported(untrained, tmp_path):
    write_files(tmp_path, {"mine.RDR": ROOT, "mine.DICT": "TAG4UNKN-WORD P\nཁང་པ NN\n"})
    with pytest.raises(InputError, match=r"mine.DICT, row 2: can never apply"):
        apply_rule_file(untrained, tmp_path / "mine.RDR")


def test_an_inserted_rule_does_not_inherit_the_support_below_it(model, tmp_path):
    text = model.format_rule_files()["rules.RDR"].replace(ROOT, f"{ROOT}\n{format_rule(2, word='ཁང་པ་')}")
    write_files(tmp_path, {"mine.RDR": text})
    edited = apply_rule_file(model, tmp_path / "mine.RDR")
    assert find_changes(Segmenter(edited), "ཁང་པ།")[0].causes[0].endswith(": NN (hand-written)")
    assert [rule.support for rule in list_rules(edited) if rule.support] == [
        rule.support for rule in list_rules(model)
    ]


@pytest.mark.parametrize("fixture", ["model", "best_path_model", "tagged_model"])
def test_every_written_file_loads_unchanged(request, tmp_path, fixture):
    model = request.getfixturevalue(fixture)
    write_files(tmp_path, files := model.format_rule_files())
    for path in tmp_path.glob("*.RDR"):
        assert files[path.name] in apply_rule_file(model, path).format_rule_files().values()


def test_exported_rules_select_max_match(best_path_model, tmp_path):
    export, texts = export_model(best_path_model), [line.text for line in read_demo("dev")]
    write_files(tmp_path, export.format_files())
    loaded = apply_rule_file(best_path_model, tmp_path / "rules.RDR")
    assert loaded.matcher_name == "max_match"
    assert list(map(Segmenter(loaded).words, texts)) == list(map(Segmenter(export.model).words, texts))


def test_best_path_rules_need_that_matcher(model, best_path_model, tmp_path):
    write_files(tmp_path, best_path_model.format_rule_files())
    with pytest.raises(InputError, match="is for the rule set best_path"):
        apply_rule_file(model, tmp_path / "rules.RDR")
    with pytest.raises(StudyError, match=r"Edit max_match\.RDR"):
        export_model(apply_rule_file(best_path_model, tmp_path / "rules.RDR"))
