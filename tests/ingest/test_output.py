import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from okaeri.errors import InputError
from okaeri.tasks.runtime.output import write_rows

ORDINARY = ["007", "-17", "-xK3_a9", 'say "hi", twice\nover', "料理", "9007199254740993"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
TABLE = pa.table({"item_id": ORDINARY + FORMULAS, "score": [-0.5] * 12})


def test_csv_defuses_formulas_and_nothing_else(tmp_path):
    assert write_rows([TABLE[:5], TABLE[5:]], tmp_path / "out.CSV") == 12
    with (tmp_path / "out.CSV").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["item_id", "score"]
    assert rows == [[text, "-0.5"] for text in ORDINARY + [f"'{text}" for text in FORMULAS]]


def test_parquet_and_json_lines_keep_text_exactly(tmp_path):
    for name in ("out.parquet", "out.jsonl"):
        write_rows([TABLE[:5], TABLE[5:]], tmp_path / name)
    lines = (tmp_path / "out.jsonl").read_bytes().splitlines()
    assert pq.read_table(tmp_path / "out.parquet") == TABLE
    assert list(map(json.loads, lines)) == TABLE.to_pylist()


def test_a_failure_leaves_the_old_file_and_a_wrong_suffix_consumes_nothing(tmp_path):
    def failing():
        yield TABLE
        raise KeyboardInterrupt

    (out := tmp_path / "out.csv").write_text("old")
    batches = failing()
    with pytest.raises(InputError, match=r"\.csv, \.parquet, \.jsonl"):
        write_rows(batches, tmp_path / "out.xlsx")
    with pytest.raises(KeyboardInterrupt):
        write_rows(batches, out)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]
