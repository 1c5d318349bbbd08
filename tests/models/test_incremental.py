"""A request's own events must count exactly as they will once training has read them."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from okaeri.models.core.request import Request
from tests.models.helpers import at, batch_of, features_at, profile_of, views

MIDNIGHT = 24 * 60
USERS = ["u", "v"]
rows = st.lists(
    st.tuples(
        st.sampled_from(USERS),
        st.sampled_from("abcde"),
        st.sampled_from([-900, -45, -20, -1, 0, 5, 10, 40, 41, 300]).map(
            lambda m: at(0, MIDNIGHT + m)
        ),
        st.sampled_from([None, "s1", "s2"]),
        st.sampled_from([None, 0.5, 12.0]),
    ),
    max_size=24,
)


@given(rows=rows, has_dwell=st.booleans())
def test_adding_newer_events_equals_the_sql(tmp_path_factory, rows, has_dwell):
    columns = ("user_id", "item_id", "timestamp", "session_id", "dwell_seconds")
    events = views(("other", "a", at(0), "s", 1.0), *rows, columns=columns)
    events = events if has_dwell else events.drop(columns="dwell_seconds")
    earlier, later = (
        features_at(tmp_path_factory.mktemp("update"), at(day), events).state() for day in (1, 2)
    )
    newer = events[events.timestamp >= at(1)].astype(object).where(events.notna(), None)
    requests = [
        Request(
            user_id=user,
            timestamp=at(2),
            events=newer[newer.user_id == user].drop(columns="user_id").to_dict("records"),
        )
        for user in USERS
    ]
    updated = batch_of(earlier, *requests)
    computed = batch_of(later, *(Request(user_id=user) for user in USERS))
    for request_index in range(len(USERS)):
        ours = profile_of(updated, request_index)
        ours["decayed_views"] *= 0.5 ** (1 / earlier.facts.decay_half_life_days)
        pd.testing.assert_frame_equal(ours, profile_of(computed, request_index), check_dtype=False)
    assert updated.history.request_index.tolist() == computed.history.request_index.tolist()
    assert updated.item_ids(updated.history.rows["item"]) == computed.item_ids(
        computed.history.rows["item"]
    )


def test_an_event_counts_once_and_not_before_it_happened(tmp_path):
    state = features_at(tmp_path, at(1), views(("u", "a", at(0, 5)))).state()
    events = [
        {"item_id": "a", "timestamp": at(0, 5)},
        {"item_id": "in time", "timestamp": "2024-01-02T09:09:00+09:00"},
        {"item_id": "too late", "timestamp": at(1, 11)},
        {"item_id": "untimed"},
    ]
    request = Request(user_id="u", timestamp=at(1, 10), events=events, item_id="on screen")
    found = profile_of(batch_of(state, request))
    assert found["view_order"].to_dict() == {"on screen": 1, "untimed": 2, "in time": 3, "a": 4}
    assert set(found["views"]) == {1}
