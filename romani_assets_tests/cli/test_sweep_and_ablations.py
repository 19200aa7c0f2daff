"""`romani sweep`, and the ablations of `romani run`."""

import pytest

from romani_assets_tests.support import (
    query_warehouse,
    replace_in_file,
    run_cli,
    write_small_demo,
    write_study,
)

pytestmark = pytest.mark.usefixtures("placeholder_figures")

SWEEP = (
    "max_epochs = 3\npatience = 3\nseeds = [1]\n[lora.sweep]\nlearning_rate = [0.001, 0.02]\nrank = [2, 4]"
)
ROW_ABLATIONS = [
    "no_corrections",
    "positional_alignment",
    "with_check_rows",
    "stem_disjoint",
    "pattern_disjoint",
]


def test_an_adopted_trial_is_reused_and_reported(tmp_path):
    root = write_small_demo(tmp_path, items=24, pairs=1, lora=SWEEP)
    printed = run_cli("sweep", "--study", root).out
    trials = query_warehouse(root, "SELECT learning_rate, rank FROM sweep_trials ORDER BY trial")
    assert trials == [(0.001, 2), (0.001, 4), (0.02, 2), (0.02, 4)]
    ((number, rate, rank, dev_cer),) = query_warehouse(
        root, "SELECT trial, learning_rate, rank, dev_cer FROM sweep_trials WHERE is_best"
    )
    assert query_warehouse(root, "SELECT min(dev_cer) FROM sweep_trials WHERE status = 'finished'") == [
        (dev_cer,)
    ]
    assert query_warehouse(root, "SELECT DISTINCT partition FROM sweep_predictions") == [("dev",)]
    settings = f"learning_rate = {rate}\nrank = {rank}\n"
    assert settings in printed

    replace_in_file(root / "data/protocol.toml", "[lora.sweep]", f"{settings}[lora.sweep]")
    assert "epoch" not in run_cli("run", "--study", root, "--systems", "lora_shared").err
    assert query_warehouse(root, "SELECT learning_rate, rank, dev_cer FROM fits") == [(rate, rank, dev_cer)]
    (report,) = root.glob("reports/runs/*/report_*.md")
    assert f"trial {number} of the 4 trials" in report.read_text()
    assert run_cli("sweep", "--study", root).err == ""


def test_a_sweep_without_a_grid_is_refused(tmp_path):
    assert "[lora.sweep] table" in run_cli("sweep", "--study", write_small_demo(tmp_path), fails=True).err


@pytest.fixture(scope="module")
def ablated_study(tmp_path_factory):
    cells = {
        "A": {1: "kherav", 2: "jag", 3: "pani", 4: "kheral", 5: "me xav\\tu xas\\zz xal", 6: "rat"},
        "B": {1: "kerav", 2: "jago", 3: "pai", 4: "keraX", 5: "tu has\\me hav\\zz hal", 6: "rati"},
    }
    split = {1: "train", 2: "train", 3: "train", 4: "dev", 5: "dev", 6: "test"}
    settings = f"systems = ['copy_source']\n[experiments]\nfolds = 2\nablations = {ROW_ABLATIONS}"
    root = write_study(tmp_path_factory.mktemp("ablations"), cells, split=split, settings=settings)
    (root / "data/corrections.csv").write_text(
        "correction_id,sample_id,item_id,old,new,verified\nc,B,4,X,l,yes\n"
    )
    run_cli("run", "--study", root)
    return root


def query_targets(root, ablation):
    query = f"""SELECT source_form, target_form FROM ablation_predictions
                WHERE ablation = '{ablation}' AND system = 'copy_source' AND source_sample = 'A'"""
    return dict(query_warehouse(root, query))


def test_each_ablation_changes_only_its_own_choice(ablated_study):
    main = {"kheral": "keral", "me xav": "me hav", "tu xas": "tu has"}
    assert query_targets(ablated_study, "no_corrections") == main | {"kheral": "kerax"}
    assert query_targets(ablated_study, "positional_alignment") == main | {
        "me xav": "tu has",
        "tu xas": "me hav",
    }
    assert query_targets(ablated_study, "with_check_rows") == main | {"zz xal": "zz hal"}
    assert (
        query_targets(ablated_study, "stem_disjoint")
        == query_targets(ablated_study, "pattern_disjoint")
        == main
    )
    sizes = dict(
        query_warehouse(ablated_study, "SELECT DISTINCT ablation, n_train_rows FROM ablation_results")
    )
    assert sizes == dict.fromkeys(ROW_ABLATIONS[:3], 6) | dict.fromkeys(ROW_ABLATIONS[3:], 4)


def test_an_ablation_is_paired_with_the_main_result(ablated_study):
    query = """SELECT n_items, mean_diff FROM ablation_results
               WHERE ablation = 'no_corrections' AND system = 'copy_source' AND metric = 'cer'"""
    assert query_warehouse(ablated_study, query) == [(2, pytest.approx((1 / 5 + 1 / 6) / 4))]
    (report,) = ablated_study.glob("reports/runs/*/report_*.md")
    assert "Without corrections and reviews" in report.read_text()


def test_lora_ablations_train_their_own_adapters_and_stay_out_of_the_results(tmp_path):
    ablations = ["attention_modules", "leave_one_pair_out", "prompt_no_slot"]
    root = write_small_demo(
        tmp_path, 24, lora=f"max_epochs = 1\nseeds = [1]\n[experiments]\nfolds = 2\nablations = {ablations}"
    )
    run_cli("run", "--study", root, "--systems", "lora_shared", "--experiments")
    ((dev_count,),) = query_warehouse(root, "SELECT count(*) FROM audited_rows WHERE partition = 'dev'")
    query = """SELECT ablation, system, backbone, count(DISTINCT row_id) FROM ablation_predictions
               GROUP BY ALL ORDER BY 1"""
    backbones = ["tiny", "tiny", "tiny (no_slot prompt)"]
    assert query_warehouse(root, query) == [
        (name, "lora_shared", backbone, dev_count)
        for name, backbone in zip(ablations, backbones, strict=True)
    ]
    assert query_warehouse(root, "SELECT prompt, target_modules, augmentation FROM fits") == [
        ("study", ["q", "k", "v", "o", "wi_0", "wi_1", "wo"], 0.9)
    ]
    assert [len(list(root.glob(f"artifacts/{name}/lora_*"))) for name in ("adapters", "ablations")] == [3, 2]
