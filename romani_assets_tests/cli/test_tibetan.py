"""The Tibetan commands and jobs on a study that has no protocol, as a user runs them."""

import json
import pickle
import re
import shutil
import subprocess
import sys

import botok
import pytest

from romani_assets.definitions import build_definitions
from romani_assets.storage.ledger import read_entries
from romani_assets.tibetan.study import StaleModelWarning, load_segmenter
from romani_assets_tests.support import COMMAND, REPOSITORY, query_warehouse, replace_in_file, run_cli
from romani_assets_tests.tibetan.support import DEMO, PACK, read_demo

REPORTED_ERRORS = ["མངས་བ ས་", "ཁ་སང་ དང་ ཁ་སང་ གི་ སྔ་ལོ །"]
# Stock botok is slow with an export, so the studies hold out few lines.
HELD_OUT_COUNT = 20
COUNT_TEST_SCORES = "SELECT count(*) FROM tibetan_scores WHERE partition = 'test'"


def run_tibetan(root, *arguments, fails=False):
    return run_cli("tibetan", *arguments, "--study", root, fails=fails)


def pipe_text(root, text, *arguments):
    command = [*COMMAND, "tibetan", *arguments, "--study", root]
    return subprocess.check_output(command, input=text.encode()).decode()


def read_demo_rows(partition):
    lines = read_demo(partition)[: None if partition == "train" else HELD_OUT_COUNT]
    return [" ".join(line.words) for line in lines]


def write_rows(root, name, rows, mode="w"):
    path = root / "data" / "tibetan" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8") as file:
        file.writelines(f"{row}\n" for row in rows)


def read_data_files(root):
    return {path: path.read_bytes() for path in (root / "data").rglob("*") if path.is_file()}


def add_tags(row):
    """Return `row` with synthetic tags: VERB before the shad, ADP for a particle, and otherwise NOUN."""
    *words, verb, shad = row.split()
    tagged = [f"{word}/{'ADP' if word in ('ས་', 'ར་', 'འི་', 'ལ་') else 'NOUN'}" for word in words]
    return " ".join([*tagged, f"{verb}/VERB", f"{shad}/PUNCT"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("tibetan")
    shutil.copytree(DEMO, root / "data" / "tibetan")
    PACK.write(root / "data" / "tibetan" / "pack")
    for partition in ("dev", "test"):
        write_rows(root, f"{partition}.txt", read_demo_rows(partition))
    write_rows(root, "train.txt", [read_demo_rows("test")[0].replace(" ", ""), "མེད ལ་ །"], "a")
    before = read_data_files(root)
    run_tibetan(root, "train")
    assert read_data_files(root) == before
    return root


@pytest.fixture
def study(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved é")


@pytest.fixture(scope="module")
def trained_with_tags(tmp_path_factory):
    """A study with tags, no pack, and a base segmenter that returns syllables."""
    root = tmp_path_factory.mktemp("tagged")
    for partition in ("train", "dev", "test"):
        write_rows(root, f"{partition}.txt", map(add_tags, read_demo_rows(partition)[:300]))
    write_rows(root, "base.py", ["def segment(text):", "    return text.replace('་', '་ ')"])
    assert "POS scores on dev" in run_tibetan(root, "train").out
    return root


@pytest.fixture
def tagged_study(trained_with_tags, tmp_path):
    return shutil.copytree(trained_with_tags, tmp_path / "tagged")


def test_training_scores_dev_only_and_is_not_repeated(study):
    scores = query_warehouse(
        study, "SELECT system, f1_low, f1, f1_high FROM tibetan_scores WHERE words = 'all' ORDER BY f1"
    )
    assert scores[0][0] == "max_match"
    assert all(low <= f1 <= high for _, low, f1, high in scores) and scores[1][2] > 98
    assert query_warehouse(
        study, "SELECT DISTINCT partition, agrees FROM tibetan_predictions WHERE system = 'exported_pack'"
    ) == [("dev", True)]
    assert query_warehouse(study, "SELECT row, reason FROM tibetan_set_aside") == [
        (562, "held_out_copy"),
        (563, "syllable_mismatch"),
    ]
    word_starts = "SELECT sum(length(regexp_replace(tagged, '[^NPA]', '', 'g'))) FROM tibetan_tags"
    assert query_warehouse(study, word_starts) == [(sum(row.count(" ") for row in read_demo_rows("train")),)]

    result = run_tibetan(study, "train")
    [page] = study.glob("reports/runs/*/report.html")
    html = page.read_text(encoding="utf-8")
    assert "Learning" not in result.err and str(page) in result.out and "model-written" in result.out
    assert "Model-written data" in html and "test.txt" not in html + result.err


def test_a_format_1_study_keeps_its_test_scores_when_training_reproduces_its_rules(tmp_path):
    shutil.unpack_archive(REPOSITORY / "romani_assets_tests" / "stored" / "format-1.zip", tmp_path)
    query = "SELECT partition, system, words, round(f1, 9) FROM tibetan_scores ORDER BY ALL"
    expected = query_warehouse(tmp_path, query)
    assert "Learning Tibetan rules from" in run_tibetan(tmp_path, "train").err
    assert query_warehouse(tmp_path, query) == expected and expected[-1][0] == "test"


def test_a_final_test_that_fails_is_not_an_opening(study, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("romani_assets.tibetan.evaluation.run_export", interrupt)
    run_tibetan(study, "final-test", fails=True)
    assert [entry.kind for entry in read_entries(study)] == ["sealed", "failed"]
    assert query_warehouse(study, COUNT_TEST_SCORES) == [(0,)]


def test_the_test_opens_only_when_confirmed_and_goes_stale_with_the_gold(study):
    definitions = build_definitions(study)
    job = definitions.resolve_job_def("tibetan_final_test")
    assert not job.execute_in_process(raise_on_error=False).success
    assert definitions.resolve_implicit_global_asset_job_def().execute_in_process().success
    assert [entry.kind for entry in read_entries(study)] == ["sealed"]
    result = job.execute_in_process({"ops": {"tibetan_test_predictions": {"config": {"confirm": True}}}})
    [materialization] = result.asset_materializations_for_node("tibetan_test_predictions")
    assert "segmenter" in materialization.metadata["test_scores"].value
    assert query_warehouse(study, COUNT_TEST_SCORES) == [(9,)]

    replace_in_file(study / "data" / "tibetan" / "train.txt", "མེད ལ་", "མེད་ ལ་")
    assert "older than the files" in run_tibetan(study, "final-test", fails=True).err
    with pytest.warns(StaleModelWarning, match="romani tibetan train"):
        load_segmenter(study)
    run_tibetan(study, "train")
    assert query_warehouse(study, COUNT_TEST_SCORES) == [(0,)]


def test_moving_a_sealed_line_is_refused_until_it_is_unsealed(study):
    rows = read_demo_rows("test")
    write_rows(study, "test.txt", rows[2:])
    write_rows(study, "dev.txt", rows[1:2], "a")
    shutil.rmtree(study / "artifacts")
    assert "2 in all, first at data/tibetan/train.txt, row 562" in run_tibetan(study, "train", fails=True).err
    assert "Recorded 2 test lines" in run_tibetan(study, "unseal").out
    page = run_tibetan(study, "train").out.rpartition("report: ")[2].strip()
    assert query_warehouse(study, "SELECT kind FROM test_openings") == [("unsealed",)]
    assert "sealed lines were moved" in (study / page).read_text(encoding="utf-8")


def test_settings_survive_other_commands_until_they_are_reset(study):
    query = "SELECT max_rules, botok_rules <= 20 FROM tibetan_export"
    run_tibetan(study, "train", "--max-rules", 20, "--min-gain", 5)
    write_rows(study, "train.txt", ["ས་ ལ །"], "a")
    run_cli("run", "--study", study)
    assert query_warehouse(study, query) == [(20, True)]
    assert load_segmenter(study).model.metadata["gain"] == "5"
    run_tibetan(study, "train", "--defaults")
    assert query_warehouse(study, query)[0][0] is None
    assert load_segmenter(study).model.metadata["gain"] == "3"


def test_segment_reads_stdin_without_dagster_pandas_or_botok(study):
    program = "from romani_assets.cli.main import app; import sys; app(standalone_mode=False); "
    program += "assert not {'dagster', 'pandas', 'numpy', 'botok'} & set(sys.modules)"
    command = [sys.executable, "-c", program, "tibetan", "segment", "--study", study]
    output = subprocess.check_output(command, input="།པ་\r\n\nཁང་པར་abc".encode()).decode()
    assert output == "། པ་\r\n\nཁང་པ ར་ abc"


def test_segment_explains_each_file(study, tmp_path):
    path = tmp_path / "in.txt"
    path.write_text("ཕྱིར་སོང་།", encoding="utf-8")
    assert pipe_text(study, "", "segment", path, path) == "ཕྱི ར་ སོང་ །\nཕྱི ར་ སོང་ །"
    explained = pipe_text(study, "", "segment", path, path, "--explain")
    assert re.fullmatch(r"(ཕྱི ར་ སོང་ །\n# ཕྱིར -> ཕྱི \| ར: .+\n){2}", explained)


def test_tag_and_correction_name_what_the_study_lacks(study):
    assert "has no tagger" in run_tibetan(study, "tag", fails=True).err
    assert "base.txt" in run_tibetan(study, "segment", "--segmented", fails=True).err


def test_export_reports_accuracy_and_speed_and_stays_out_of_data(study, tmp_path):
    output = run_tibetan(study, "export", "--to", tmp_path / "pack").out
    assert re.search(r"Dev F1.*: (9\d|100)\.\d.*\n.*[\d,]+ syllables/s.* 20 of 20", output)
    tokenizer = botok.WordTokenizer(botok.Config.from_path(tmp_path / "pack"))
    assert [token.text for token in tokenizer.tokenize("ཕྱིར་སོང་།")] == ["ཕྱི", "ར་", "སོང་", "།"]
    result = run_tibetan(study, "export", "--to", study / "data" / "x", fails=True)
    assert "inside the study's data/" in result.err


def test_hand_written_rules_apply_at_once_and_are_scored_without_learning(study, monkeypatch):
    first, second = read_demo_rows("dev")[2].split()[:2]
    write_rows(study, "rules.txt", ["split ཁྲག་ ཅན་", f"join {first} {second}", "tag ཡོད་མི་/AUX"])
    segmenter = pickle.loads(pickle.dumps(load_segmenter(study)))
    assert segmenter.segment("ཁྲག་ཅན་ཡོད།") == "ཁྲག་ ཅན་ ཡོད །"

    monkeypatch.setattr("romani_assets.tibetan.evaluation.SAMPLE_SIZE", 5)
    notices = run_tibetan(study, "train").err
    assert "Learning Tibetan rules from" not in notices
    assert "rules.txt, row 2: fixes 0 dev words and breaks" in notices and "rules.txt, row 3: " in notices
    f1 = dict(query_warehouse(study, "SELECT system, f1 FROM tibetan_scores WHERE words = 'all'"))
    assert f1["learned_only"] > f1["segmenter"]
    query = "SELECT prediction, seconds IS NULL FROM tibetan_predictions WHERE system = 'exported_pack'"
    predictions, is_reused = zip(*query_warehouse(study, query), strict=True)
    assert any(is_reused) and any(row.startswith(first + second) for row in predictions)
    run_tibetan(study, "train", "--verify-all")
    assert query_warehouse(study, query) == [(prediction, False) for prediction in predictions]


@pytest.mark.parametrize("options", [[], ["--append"]])
def test_the_review_loop(study, tmp_path, options):
    held_out = read_demo_rows("dev")[0]
    (tmp_path / "<b>.txt").write_text(f"ཁྲག་ཅན་ཡོད། ཕྱིར་སོང་། {held_out.replace(' ', '')}", encoding="utf-8")
    run_tibetan(study, "review", "export", tmp_path / "<b>.txt")
    [queue] = study.glob("reports/analysis/*.txt")
    page = queue.with_suffix(".html").read_text(encoding="utf-8")
    assert re.findall("<mark>(.*?)</mark>", page) == ["ཁྲག་ཅན་", "ཕྱི", "ར་"] and "&lt;b&gt;" in page
    replace_in_file(queue, "ཁྲག་ཅན་", "ཁྲག་ ཅན་")
    replace_in_file(queue, "སོང་", "ཡོང་")
    with queue.open("a", encoding="utf-8") as file:
        file.write("\n".join([*REPORTED_ERRORS, held_out]))

    result = run_tibetan(study, "review", "import", queue, "--reviewer", "R", *options)
    assert "Added 3 lines" in result.out and result.err.count("Refused") == 2
    assert ("Learning Tibetan rules from" in result.err) == (not options)
    [stored] = study.glob("data/tibetan/reviewed/*")
    assert f"# from: {queue.name}\n" in stored.read_text(encoding="utf-8")
    for row in [*REPORTED_ERRORS, "ཁྲག་ ཅན་ ཡོད །"]:
        assert load_segmenter(study).segment(row.replace(" ", "")) == row


def test_tags_are_learned_scored_and_tested(tagged_study):
    output = run_tibetan(tagged_study, "final-test").out
    assert "word scores on test" in output and "POS scores on test" in output
    assert query_warehouse(tagged_study, "SELECT task, opening FROM test_openings") == [("tibetan", 1)]
    query = "SELECT partition, accuracy, joint_f1 FROM tibetan_pos_scores "
    query += "WHERE system = 'tagger' AND words = 'all'"
    scores = query_warehouse(tagged_study, query)
    assert [partition for partition, accuracy, joint_f1 in scores if min(accuracy, joint_f1) > 90] == [
        "dev",
        "test",
    ]
    assert query_warehouse(tagged_study, "SELECT count(*) > 0 FROM tibetan_pos_rules") == [(True,)]
    row = read_demo_rows("train")[0]
    assert pipe_text(tagged_study, row.replace(" ", ""), "tag") == add_tags(row)


def test_tag_mirrors_a_directory(tagged_study, tmp_path):
    row = read_demo_rows("train")[0]
    (tmp_path / "in" / "sub").mkdir(parents=True)
    (tmp_path / "in" / "sub" / "a.txt").write_text(row, encoding="utf-8")
    run_tibetan(
        tagged_study, "tag", tmp_path / "in", "--segmented", "-o", tmp_path / "out", "--format", "jsonl"
    )
    record = json.loads((tmp_path / "out" / "sub" / "a.jsonl").read_text(encoding="utf-8"))
    assert " ".join(
        f"{row[word['start'] : word['end']]}/{word['pos']}" for word in record["words"]
    ) == add_tags(row)


def test_a_reviewed_tag_is_applied(tagged_study, tmp_path):
    (tmp_path / "review.txt").write_text("ཆོས་/VERB ལ་/ADP ཆོས་/VERB ལ/ADP །/PUNCT", encoding="utf-8")
    run_tibetan(tagged_study, "review", "import", tmp_path / "review.txt", "--append")
    assert [tag for _, tag in load_segmenter(tagged_study).tag("ཆོས་ལ་ཆོས་ལ།")] == [
        "VERB",
        "ADP",
        "VERB",
        "ADP",
        "PUNCT",
    ]
    run_tibetan(tagged_study, "review", "export", "--limit", 3)
    [queue] = tagged_study.glob("reports/analysis/*.txt")
    assert queue.read_text(encoding="utf-8").count("།/PUNCT") == 3


def test_a_base_segmenter_is_corrected(tagged_study):
    query = "SELECT system, f1, gain FROM tibetan_scores WHERE words = 'all' AND system LIKE '%base'"
    (_, base_f1, _), (_, corrected_f1, gain) = query_warehouse(tagged_study, query)
    assert base_f1 < 60 and corrected_f1 > 90 and gain == pytest.approx(corrected_f1 - base_f1)
    row = read_demo_rows("train")[0]
    assert pipe_text(tagged_study, row.replace(" ", "").replace("་", "་ "), "segment", "--segmented") == row


def test_a_gold_directory_is_split_once(tmp_path):
    rows = read_demo_rows("train")[:100]
    write_rows(tmp_path, "gold/text.txt", rows)
    assert "no pack" in run_tibetan(tmp_path, "train").err
    assert "Learning" not in run_tibetan(tmp_path, "train").err
    query = "SELECT gold FROM tibetan_gold WHERE partition = 'test'"
    assert query_warehouse(tmp_path, query) == [(row,) for row in rows[40:45] + rows[90:95]]
    write_rows(tmp_path, "gold/text.txt", ["ས་ ལ །", "ཆོས་ ལ །", *rows])
    write_rows(tmp_path, "dev.txt", ["མི་ ཡོད །"])
    write_rows(tmp_path, "train2.txt", rows)
    assert "Not read: data/tibetan/train2.txt." in run_tibetan(tmp_path, "train").err
    assert query_warehouse(tmp_path, query) == [(row,) for row in rows[40:45] + rows[90:95]]


def test_a_failed_audit_stops_the_rules(study):
    write_rows(study, "train.txt", read_demo_rows("dev"))
    assert "no usable train lines. All 20 are set aside" in run_tibetan(study, "train", fails=True).err
    assert query_warehouse(study, "SELECT count(*) FROM tibetan_set_aside") == [(HELD_OUT_COUNT,)]
    job = build_definitions(study).resolve_job_def("train_tibetan")
    rules = [key for key in job.asset_layer.executable_asset_keys if key.path == ["tibetan_rules"]]
    assert not job.execute_in_process(asset_selection=rules, raise_on_error=False).success


def test_loading_the_definitions_imports_no_botok(trained):
    program = "import sys; from romani_assets.definitions import build_definitions; "
    program += "build_definitions(sys.argv[1]).get_repository_def(); assert 'botok' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program, trained], check=False).returncode == 0
