import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from okaeri.models.core.ragged import best_first, leading, sorting
from okaeri.models.storage.tables import Table, write_table

scores = st.floats(width=32, allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0])


@given(st.lists(st.tuples(st.integers(0, 3), scores, scores)))
def test_best_first_is_a_stable_sort_by_owner_then_falling_scores(rows):
    request_index, first, second = np.array(rows).reshape(-1, 3).T
    expected = sorted(range(len(rows)), key=lambda at: (request_index[at], -first[at], -second[at]))
    assert best_first(request_index.astype(int), first, second).tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2))).map(sorted), st.integers(1, 3))
def test_a_row_leads_if_too_few_of_its_owners_rows_beat_it(rows, most):
    request_index, score = np.array(rows, int).reshape(-1, 2).T
    beaten_by = [((request_index == o) & (score > s)).sum() for o, s in rows]
    assert leading(request_index, score, most).tolist() == [count < most for count in beaten_by]


@given(st.lists(st.sampled_from([0, 1, 2**60, 2**61, 2**62, 2**63 - 1])))
def test_sorting_is_stable_for_keys_of_any_size(keys):
    expected = sorted(range(len(keys)), key=keys.__getitem__)
    assert sorting(np.array(keys, np.int64)).tolist() == expected


@given(keys=st.lists(st.integers(0, 6)).map(sorted), batch=st.integers(1, 4))
def test_a_table_gives_back_each_keys_rows_however_it_was_streamed(tmp_path_factory, keys, batch):
    rows = pa.table({"key": np.array(keys, int), "position": np.arange(len(keys))})
    path = tmp_path_factory.mktemp("table") / "rows"
    write_table(path, rows.to_reader(max_chunksize=batch))
    asked = [3, -1, 7, 0, 3]
    asked_by, found = Table(path).take(np.array(asked))
    expected = [
        (n, at) for n, wanted in enumerate(asked) for at, key in enumerate(keys) if key == wanted
    ]
    assert list(zip(asked_by, found["position"], strict=True)) == expected
