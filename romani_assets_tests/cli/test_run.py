"""One small synthetic study, run once with every system and then copied for each test."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from romani_assets.api import predictor
from romani_assets_tests.support import (
    COMMAND,
    hold_warehouse,
    query_warehouse,
    replace_in_file,
    run_cli,
    write_small_demo,
)

pytestmark = pytest.mark.usefixtures("placeholder_figures")

LORA_SYSTEMS = "copy_source,source_blind,lora_shared,lora_specialized"
CONTROLS = [("copy_source",), ("source_blind",)]


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    root = write_small_demo(tmp_path_factory.mktemp("loop") / "original", lora="max_epochs = 1\nseeds = [1]")
    replace_in_file(root / "data/protocol.toml", "[pairs]", "[experiments]\nfolds = 2\n[pairs]")
    return root, run_cli("run", "--study", root)


@pytest.fixture
def root(finished_study, tmp_path):
    """The study has moved, to a path with spaces and accents."""
    return shutil.copytree(finished_study[0], tmp_path / "štúdia č. 2")


def read_mtimes(root, pattern):
    return {path: path.stat().st_mtime_ns for path in (root / "artifacts").glob(pattern)}


def correct_a_training_form(root):
    ((item, form),) = query_warehouse(
        root,
        """SELECT item_id, romani_phrase FROM audited_rows JOIN raw_exports USING (item_id)
           WHERE sample_id = 'syn1' AND source_sample = 'syn1' AND partition = 'train'
           AND form_type = 'lexeme' ORDER BY item_id LIMIT 1""",
    )
    with (root / "data/corrections.csv").open("a", encoding="utf-8") as file:
        file.write(f"new,syn1,{item},{form},{form}x,typo,,high,yes,\n")


def test_a_run_ends_with_results_and_a_whole_run_directory(finished_study):
    root, result = finished_study
    (directory,) = (root / "reports/runs").iterdir()
    names = {path.name for path in directory.iterdir()}
    assert names >= {"config.json", "split.json", "data_audit.json", "manifest.json", "dev_summary.csv"}
    assert names >= {"dev_predictions.csv", f"report_{directory.name}.md", f"report_{directory.name}.html"}
    assert all(text in result.out for text in ("synthetic data", "lora_specialized", "tiny", str(directory)))
    manifest = json.loads((directory / "manifest.json").read_text())
    assert manifest["input_hashes"].keys() >= {
        "data/split.csv",
        "data/raw/syn1_items.csv",
        "data/reviews.csv",
    }
    assert (manifest["seeds"]["lora"], len(manifest["fits"])) == ([1], 3)


def test_every_system_predicts_exactly_the_dev_rows(finished_study):
    root = finished_study[0]
    ((dev,),) = query_warehouse(root, "SELECT count(*) FROM audited_rows WHERE partition = 'dev'")
    counts = query_warehouse(
        root,
        "SELECT partition, seed, backbone, count(DISTINCT system), count(*) "
        "FROM predictions GROUP BY ALL ORDER BY 4",
    )
    assert counts == [("dev", 1, "tiny", 2, 2 * dev), ("dev", None, None, 7, 7 * dev)]
    parameters = """SELECT parameters_b / parameters_a FROM comparisons
                    WHERE system_a = 'lora_shared' AND system_b = 'lora_specialized' AND pair IS NULL"""
    assert query_warehouse(root, parameters) == [(2,), (2,)]


def test_experiments_cover_train_and_dev_and_stay_out_of_the_results(finished_study):
    root = finished_study[0]
    held_out = query_warehouse(
        root, "SELECT row_id FROM cv_predictions WHERE system = 'copy_source' ORDER BY 1"
    )
    assert held_out == query_warehouse(
        root, "SELECT row_id FROM audited_rows WHERE partition != 'test' ORDER BY 1"
    )
    assert query_warehouse(
        root, "SELECT count(DISTINCT fold), bool_or(system LIKE 'lora%') FROM cv_predictions"
    ) == [(2, False)]
    assert query_warehouse(
        root, "SELECT count(DISTINCT split), count(DISTINCT system) FROM exposure_summary"
    ) == [(4, 9)]
    assert query_warehouse(root, "FROM leaderboard WHERE system IN ('target_lookup', 'reverse_lookup')") == []


def test_nothing_is_redone_after_a_move_and_adapters_follow_their_backbone(root):
    before = read_mtimes(root, "tables/*") | read_mtimes(root, "adapters/*/*.safetensors")
    result = run_cli("run", "--study", root)
    assert (result.err, "up to date" in result.out) == ("", True)
    assert read_mtimes(root, "tables/*") | read_mtimes(root, "adapters/*/*.safetensors") == before
    for (path,) in query_warehouse(root, "SELECT adapter_path FROM fits"):
        config = json.loads((root / path / "adapter_config.json").read_text())
        assert config["base_model_name_or_path"] == str(root.resolve() / "artifacts/backbones/tiny")


def test_a_correction_redoes_its_own_pair_and_the_shared_adapter_only(root):
    fits = dict(query_warehouse(root, "SELECT scope, adapter_path FROM fits"))
    (first,) = (root / "reports/runs").iterdir()
    report = {path: path.read_bytes() for path in first.rglob("*.*")}
    cached = read_mtimes(root, "parts/outputs/*")
    correct_a_training_form(root)

    result = run_cli("run", "--study", root, "--systems", "copy_source")
    assert len(read_mtimes(root, "parts/outputs/*").items() - cached.items()) == 2
    assert "Forms: 1 changed" in result.out and "Rows: 2 changed" in result.out
    assert query_warehouse(root, "SELECT DISTINCT system FROM summary ORDER BY 1") == CONTROLS
    assert query_warehouse(root, "SELECT count(*) FROM cv_predictions") == [(0,)]
    assert "stale" in run_cli("final-test", "--study", root, fails=True).err

    assert "Training 2 fit(s)" in run_cli("run", "--study", root, "--systems", LORA_SYSTEMS).err
    kept = {
        scope
        for scope, path in query_warehouse(root, "SELECT scope, adapter_path FROM fits")
        if fits[scope] == path
    }
    assert kept == {"syn3-syn4"}
    assert {path: path.read_bytes() for path in first.rglob("*.*")} == report


def test_a_new_seed_and_the_matched_adapter_train_only_themselves(root):
    assert "not among the protocol's" in run_cli("run", "--study", root, "--seeds", "4", fails=True).err
    experiments = [query_warehouse(root, f"FROM {name}") for name in ("cv_leaderboard", "exposure_summary")]
    replace_in_file(root / "data/protocol.toml", "seeds = [1]", "seeds = [1, 4, 7]")
    result = run_cli("run", "--study", root, "--systems", "lora_shared,lora_shared_matched", "--seeds", "1,7")
    assert result.err.count(": epoch 1/1") == 3
    assert [
        query_warehouse(root, f"FROM {name}") for name in ("cv_leaderboard", "exposure_summary")
    ] == experiments
    assert query_warehouse(
        root,
        "SELECT system, list(seed ORDER BY seed), max(rank) "
        "FROM fits WHERE scope = 'shared' GROUP BY 1 ORDER BY 1",
    ) == [
        ("lora_shared", [1, 7], 8),
        ("lora_shared_matched", [1, 7], 16),
    ]
    sizes = dict(query_warehouse(root, "SELECT system, parameters FROM leaderboard"))
    assert sizes["lora_shared_matched"] == sizes["lora_specialized"] == 2 * sizes["lora_shared"]


def test_the_final_test_uses_frozen_models_and_is_counted(root):
    adapters = read_mtimes(root, "adapters/*/*.safetensors")
    assert "opened 1 time" in run_cli("final-test", "--study", root, "--systems", LORA_SYSTEMS).out
    tested = query_warehouse(
        root,
        "SELECT system, list(row_id ORDER BY row_id) FROM predictions WHERE partition = 'test' GROUP BY 1",
    )
    ((rows,),) = query_warehouse(
        root, "SELECT list(row_id ORDER BY row_id) FROM audited_rows WHERE partition = 'test'"
    )
    assert dict(tested) == dict.fromkeys(LORA_SYSTEMS.split(","), rows)
    assert read_mtimes(root, "adapters/*/*.safetensors") == adapters

    correct_a_training_form(root)
    assert (
        "stays sealed" in run_cli("final-test", "--study", root, "--systems", "copy_source", fails=True).err
    )
    run_cli("run", "--study", root, "--systems", "copy_source")
    assert query_warehouse(root, "SELECT DISTINCT partition FROM predictions") == [("dev",)]
    run_cli("final-test", "--study", root, "--systems", "copy_source")
    assert query_warehouse(root, "SELECT opening, changed FROM test_openings") == [
        (1, []),
        (2, ["data", "copy_source", "source_blind"]),
    ]


def test_the_pilot_reports_and_leaves_the_results_alone(root):
    assert "3 fits on tiny" in run_cli("pilot", "--study", root, "--dry-run").out
    fits = query_warehouse(root, "FROM fits")
    run_cli("pilot", "--study", root, "--steps", "2", "--device", "cpu")
    (directory,) = (root / "reports/runs").glob("*-pilot")
    summary = json.loads((directory / "summary.json").read_text())
    assert [fit["steps"] for fit in summary["adapters"]] == [2, 2, 2]
    assert all(
        (directory / fit["folder"] / "adapter_model.safetensors").exists() for fit in summary["adapters"]
    )
    assert (summary["coverage"]["identical"], summary["save_reload"]["passed"]) == (True, True)
    assert summary["projected"]["seconds"] > 0
    lines = [
        len((directory / f"{name}_predictions.csv").read_bytes().splitlines())
        for name in ("shared", "specialized")
    ]
    assert lines == [summary["coverage"]["shared_rows"] + 1] * 2
    assert query_warehouse(root, "FROM fits") == fits


def test_lora_cross_validation_is_opt_in_and_keeps_its_adapters_apart(root):
    replace_in_file(root / "data/protocol.toml", "folds = 2", "folds = 2\ncross_validate_lora = true")
    run_cli("run", "--study", root, "--systems", "copy_source,lora_shared", "--experiments")
    counts = dict(
        query_warehouse(root, "SELECT system, count(DISTINCT row_id) FROM cv_predictions GROUP BY 1")
    )
    assert counts["lora_shared"] == counts["copy_source"]
    assert len(list((root / "artifacts/cross_validation").glob("lora_shared*"))) == 2
    assert query_warehouse(root, "SELECT count(*) FROM fits") == [(3,)]


@pytest.mark.parametrize("system", ["suffix_rule_with_backoff", "edit_transducer", "lora_specialized"])
def test_predict_gives_what_was_scored(finished_study, system):
    root = finished_study[0]
    rows = query_warehouse(
        root,
        f"SELECT source_form, slot, prediction FROM predictions "
        f"WHERE system = '{system}' AND source_sample = 'syn4'",
    )
    forms, slots, expected = zip(*rows, strict=True)
    typed = [f" {form.upper()} ".replace("Ə", "\u01dd") for form in forms]
    assert predictor(root, system, "syn4", "syn3").predict(typed, slots) == list(expected)


def test_predict_on_the_command_line(finished_study, tmp_path):
    command = [
        "predict",
        "--study",
        finished_study[0],
        "--system",
        "copy_source",
        "--source",
        "syn1",
        "--target",
    ]
    assert run_cli(*command, "syn2", "--slot", "1pl", "Amen  KǝRAS").out == "amen kəras\n"
    assert run_cli(*command, "syn2", "-av").out == "-av\n"
    (tmp_path / "forms.txt").write_text("Čhib\t1SG\r\n\r\nna\r\n", encoding="utf-16")
    assert run_cli(*command, "syn2", "--file", tmp_path / "forms.txt").out == "čhib\n\nna\n"
    assert run_cli(*command, "syn3", "x").out == "x\n"
    assert "no sample 'syn9'" in run_cli(*command, "syn9", "x", fails=True).err


def test_a_run_finishes_while_a_notebook_holds_the_warehouse(root):
    changed = "SELECT count(*) FROM corrections WHERE correction_id = 'new'"
    correct_a_training_form(root)
    with hold_warehouse(root, read_only=False, statement="CREATE TABLE notes AS SELECT 'mine'"):
        assert "open for writing" in run_cli("run", "--study", root, "--systems", "copy_source").err
    assert json.loads(
        run_cli("sql", f"SELECT *, ({changed}) AS n FROM notes", "--study", root, "--format", "json").out
    ) == [{"'mine'": "mine", "n": 1}]
    with hold_warehouse(root, read_only=True):
        assert "Notice" not in run_cli("run", "--study", root, "--systems", "pronoun_swap").err
    assert sorted(query_warehouse(root, "SELECT system FROM leaderboard")) == sorted(
        [*CONTROLS, ("pronoun_swap",)]
    )


def test_help_imports_no_dagster_and_the_definitions_no_torch(finished_study):
    program = (
        "import sys; from romani_assets.cli.main import app\n"
        "app(['--help'], standalone_mode=False)\n"
        "print({'pandas', 'dagster'} & sys.modules.keys(), end=' ')\n"
        "from romani_assets.definitions import build_definitions\n"
        "build_definitions(sys.argv[1]).get_repository_def().load_all_definitions()\n"
        "print({'torch', 'matplotlib', 'botok'} & sys.modules.keys())"
    )
    output = subprocess.run(
        [sys.executable, "-c", program, finished_study[0]], capture_output=True, text=True, check=True
    )
    assert output.stdout.splitlines()[-1] == "set() set()"


def test_a_pipe_gets_utf8_whatever_its_code_page(finished_study):
    command = [*COMMAND, "sql", "SELECT 'čə' AS form", "--format", "csv", "--study", finished_study[0]]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.decode().split() == ["form", "čə"]


def test_predict_infers_the_slot_and_reads_any_table(finished_study, tmp_path):
    root = finished_study[0]
    ((form, expected),) = query_warehouse(
        root,
        """SELECT source_form, prediction FROM predictions WHERE system = 'pronoun_swap'
           AND source_sample = 'syn1' AND prediction <> source_form ORDER BY row_id LIMIT 1""",
    )
    command = ["predict", "--study", root, "--system", "pronoun_swap", "--source", "syn1", "--target", "syn2"]
    assert run_cli(*command, form).out == f"{expected}\n"
    for text in (f"Slot;Form\n;{form}\n", f'"{form}",\n'):
        (tmp_path / "forms.csv").write_text(text, encoding="utf-8-sig")
        assert run_cli(*command, "--file", tmp_path / "forms.csv").out == f"{expected}\n"


def test_json_output_refuses_to_drop_a_repeated_column(finished_study):
    command = ["sql", "SELECT 1 AS n, 2 AS n", "--format", "json", "--study", finished_study[0]]
    assert "two columns called 'n'" in run_cli(*command, fails=True).err


def test_sql_says_when_results_are_out_of_date(root):
    command = ["sql", "FROM leaderboard", "--study", root]
    assert [run_cli(*command).err for _ in range(2)] == ["", ""]
    correct_a_training_form(root)
    assert "out of date (leaderboard" in run_cli(*command).err
    run_cli("audit", "--study", root)
    assert "out of date (leaderboard" in run_cli(*command).err


def test_a_deleted_artifacts_directory_leaves_no_old_results(root):
    shutil.rmtree(root / "artifacts")
    replace_in_file(root / "data/protocol.toml", 'syn3-syn4 = ["syn3", "syn4"]', "")
    run_cli("audit", "--study", root)
    assert ("leaderboard",) not in query_warehouse(root, "SHOW TABLES")
    assert "Your own" not in run_cli("run", "--study", root, "--systems", "copy_source").err
    assert query_warehouse(root, "SELECT DISTINCT pair FROM predictions") == [("syn1-syn2",)]


def test_sql_and_predict_write_nothing_to_a_read_only_study(root):
    run_cli("sql", "SELECT 1", "--study", root)
    program = """if True:
        import os, sys
        from romani_assets.cli.main import main
        root = sys.argv[-1]
        def deny_writes(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) or event == "os.mkdir"
            if is_write and str(arguments[0]).startswith(root):
                raise PermissionError(13, "Permission denied")
        sys.addaudithook(deny_writes)
        os.access = lambda path, mode: not mode & os.W_OK
        main()"""
    commands = {
        "7": ["sql", "SELECT 7", "--format", "csv"],
        "kher": ["predict", "--system", "copy_source", "--source", "syn1", "--target", "syn2", "kher"],
    }
    for expected, arguments in commands.items():
        result = subprocess.run(
            [sys.executable, "-c", program, *arguments, "--study", root], capture_output=True, text=True
        )
        assert (result.stdout.split()[-1:], result.stderr) == ([expected], "")


def test_only_a_shared_adapter_predicts_an_untrained_direction(finished_study):
    command = ["predict", "--study", finished_study[0], "--source", "syn1", "--target", "syn3", "me kerav"]
    assert "syn1 → syn3 is an untrained direction" in run_cli(*command, "--system", "lora_shared").err
    assert "never trained" in run_cli(*command, "--system", "lora_specialized", fails=True).err
