import re
from pathlib import Path

import pandas as pd
import pytest

from romani_assets_tests.form_transfer.preparation.helpers import (
    read_input_error,
    read_valid_inputs,
    write_raw_files,
)
from romani_assets_tests.support import run_cli

TABLE = "meaning,A,B\nwater,pani,paji\nboy,čhavo,?\nblack,kalo,?\nbig,?,baro\n"


@pytest.fixture(autouse=True)
def separate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROMANI_CACHE", str(tmp_path / "cache"))


def fill_table(directory, output_name):
    (directory / "words.csv").write_text(TABLE, encoding="utf-8")
    run_cli("fill", directory / "words.csv", "--output", directory / output_name)
    return directory / output_name


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_a_copy_of_a_filled_table_is_refused_until_its_record_is_deleted(tmp_path, suffix):
    text = fill_table(tmp_path, f"filled.{suffix}").read_text(encoding="utf-8")
    message = str(read_input_error(write_raw_files(tmp_path, {f"renamed.{suffix}": text})))
    assert message.startswith(f"data/raw/renamed.{suffix}, row 3: holds 3 form(s)")
    assert f"`romani fill` predicted for filled.{suffix}" in message
    Path(re.search(r"delete (.*)\.$", message)[1]).unlink()
    assert len(read_valid_inputs(tmp_path).raw_exports) == 8


@pytest.mark.parametrize(("output", "copy"), [("csv", "csv"), ("csv", "xlsx"), ("xlsx", "csv")])
def test_a_filled_table_is_refused_after_sorting_editing_and_converting(tmp_path, output, copy):
    path = fill_table(tmp_path, f"filled.{output}")
    table = pd.read_csv(path) if output == "csv" else pd.read_excel(path)
    table = table[["meaning", "B", "A"]][:-1].sort_values("meaning").replace("pani", "panji")
    save = table.to_csv if copy == "csv" else table.to_excel
    save(write_raw_files(tmp_path, {}) / f"data/raw/words.{copy}", index=False)
    assert "holds 2 form(s)" in str(read_input_error(tmp_path))


@pytest.mark.parametrize("attested", [["?", "?", "?"], ["čhavo", "?", "?"], ["šavo", "kalo", "baro"]])
def test_attested_forms_may_equal_some_predictions(tmp_path, attested):
    assert "big,baro,baro" in fill_table(tmp_path, "filled.csv").read_text(encoding="utf-8")
    write_raw_files(tmp_path, {"words.csv": TABLE.replace("?", "{}").format(*attested)})
    assert len(read_valid_inputs(tmp_path).raw_exports) == 8
