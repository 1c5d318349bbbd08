import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from okaeri.models.core.reasons import reason_of
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.recommender import Recommender
from okaeri.models.revisit import axes
from okaeri.models.revisit.smoothing import STEP, smooth
from okaeri.models.revisit.table import RevisitTable
from okaeri.tasks.training.revisit import count_revisits, label_window, smooth_counts
from tests.models.helpers import at, features_at, listed, views

PINNED = {
    "revisit": {"frequency": "views", "recency": "days", "frequency_cells": 2, "recency_cells": 2}
}


def test_cells_out_of_order_meet_at_their_mean_weighted_by_samples_squared():
    table = smooth(np.array([[10, 50], [30, 50]]), np.array([[5, 1], [3, 2]]))
    mean = (10**2 * 0.5 + 30**2 * 0.1) / (10**2 + 30**2)
    expected = [[mean - 0.9 * STEP, 0.02], [mean + 0.1 * STEP, 0.04]]
    np.testing.assert_allclose(table, expected, atol=1e-6)


def test_a_convex_table_straightens_a_bulge_in_recency():
    counts = np.full((1, 3), 100), np.array([[50, 49, 0]])
    np.testing.assert_allclose(smooth(*counts), [[0.5, 0.49, 0]], atol=1e-6)
    np.testing.assert_allclose(smooth(*counts, convex=True), [[0.58, 0.33, 0.08]], atol=1e-6)


@given(data=st.data(), shape=array_shapes(min_dims=2, max_dims=2, max_side=6), convex=st.booleans())
def test_any_counts_give_a_monotone_table_of_probabilities(data, shape, convex):
    samples = data.draw(arrays(int, shape, elements=st.sampled_from([0, 1, 7, 300, 10**6])))
    rates = data.draw(arrays(float, shape, elements=st.floats(0, 1)))
    table = smooth(samples, (samples * rates).astype(int), convex)
    assert 0 <= table.min() <= table.max() <= 1
    assert (np.diff(table, axis=0) > STEP - 1e-12).all()
    assert (np.diff(table, axis=1) < -STEP + 1e-12).all()


def test_the_best_split_is_the_best_by_ratio():
    # By gain, the even split would win: 0.31 bits against 0.29.
    histogram = axes.Histogram(np.array([1, 2, 3]), np.array([50, 40, 10]), np.array([0, 15, 10]))
    gain = 0.811278 - 0.9 * 0.650022
    assert axes.gain_ratio(histogram) == pytest.approx(gain / 0.468996, abs=1e-5)


@pytest.mark.parametrize(("of_views", "frequency"), [(0.09, "views"), (0.05, "sessions")])
def test_views_are_preferred_when_close_and_dwell_is_never_an_axis(of_views, frequency):
    ratios = {"views": of_views, "sessions": 0.1, "dwell": 0.9}
    forgetting = {"view_order": 0.1, "session_order": 0.3, "days": 0.2}
    assert axes.choose_axes(ratios | forgetting) == (frequency, "session_order")


def test_a_long_axis_is_bucketed_and_a_short_one_is_not():
    def edges(longest):
        values = np.arange(1, longest + 1)
        return axes.edges(axes.Histogram(values, 0 * values + 100, 0 * values), 6, None)

    assert edges(4) == (1, 2, 3, 4)
    assert edges(243) == (1, 3, 9, 27, 81, 243)


def test_counts_are_of_listed_items_viewed_or_bought_in_the_result_window(tmp_path):
    rows = [
        *(
            ("u", item, at(0), "view")
            for item in ("again", "bought", "dropped", "delisted", "twice")
        ),
        ("u", "twice", at(0), "view"),
        ("u", "again", at(1), "view"),
        ("u", "bought", at(1, 1439), "conversion"),
        ("u", "dropped", at(2), "view"),
        ("v", "twice", at(1), "view"),
    ]
    events = views(*rows, columns=("user_id", "item_id", "timestamp", "event"))
    items = {
        "item_id": ["again", "bought", "dropped", "twice", "delisted"],
        "listed_until": [None, None, None, at(1, 1), at(0, 1439)],
    }
    features = features_at(tmp_path, at(2), events, PINNED, {"horizon_days": 1}, items=items)
    table = RevisitTable.read(count_revisits(features))
    assert (table.samples, table.revisits) == ([[3, 0], [1, 0]], [[2, 0], [0, 0]])


def test_a_list_is_seen_then_coviewed_then_searched_areas_then_popular(tmp_path):
    events = views(
        *(
            ("u", item, at(4, minute))
            for item, minute in [
                ("twice", 0),
                ("twice", 1),
                ("long", 2),
                ("short", 20),
                ("later", 21),
                ("last", 22),
            ]
        ),
        ("v", "twice", at(4)),
        ("v", "coviewed", at(4)),
        *((f"fan{n}", "hit", at(4)) for n in range(5)),
        *((f"fan{n}", "in city", at(4)) for n in range(3)),
        ("w", "near", at(0)),
    )
    ids = sorted(set(events.item_id))
    items = {
        "item_id": ids,
        "station": ["Ueno" if item == "near" else None for item in ids],
        "city": ["Tokyo" if item in ("near", "in city") else None for item in ids],
    }
    searches = {
        "user_id": ["u"],
        "timestamp": [at(3)],
        "query": ["flat"],
        "station": ["Ueno"],
        "city": ["Tokyo"],
    }
    settings = PINNED | {"areas": ["station", "city"]}
    features = features_at(
        tmp_path, at(5), events, settings, {"horizon_days": 1}, items=items, searches=searches
    )
    table = smooth_counts(features.workspace, count_revisits(features))
    model_variant = ModelVariant("revisit", "smoothed")
    recommender = Recommender(
        {"state": features.state_folder, "revisit": table}, [model_variant], model_variant
    )

    expected = ["twice", "long", "later", "short", "last", "coviewed", "near", "in city", "hit"]
    assert listed(recommender, Request(user_id="u")) == expected
    newcomer = Request(user_id="new", k=3, searches=[{"city": "Tokyo"}])
    assert listed(recommender, newcomer) == ["in city", "near", "hit"]


def baseline(features, name):
    model_variant = ModelVariant(name, "default")
    return Recommender({"state": features.state_folder}, [model_variant], model_variant)


def test_recent_and_frequent_order_seen_items_by_their_names_and_ties_by_visitors(tmp_path):
    events = views(
        *(("u", "often", at(0)) for _ in range(2)),
        *(("u", item, at(1)) for item in ("alone", "shared")),
        ("v", "shared", at(1)),
    )
    features, request = features_at(tmp_path, at(2), events), Request(user_id="u")
    assert listed(baseline(features, "recent"), request) == ["shared", "alone", "often"]
    assert listed(baseline(features, "frequent"), request) == ["often", "shared", "alone"]


def test_an_item_is_listed_from_its_first_moment_and_not_at_its_last(tmp_path):
    items = {
        "item_id": ["ended", "ending", "starting"],
        "listed_from": [at(0), at(0), at(1, 10)],
        "listed_until": [at(0, 1), at(1, 10), None],
    }
    features = features_at(tmp_path, at(1), views(("u", "ended", at(0))), items=items)
    popular = baseline(features, "popular").with_catalogue(features.catalogue)
    for minute, expected in ((9.9, ["ending"]), (10, ["starting"])):
        assert listed(popular, Request(user_id="u", timestamp=at(1, minute))) == expected


def test_only_the_first_twenty_seen_items_bring_coviews(tmp_path):
    seen = [("u", f"seen{n:02}", at(0, n)) for n in range(21)]
    others = [("v", "seen00", at(0)), ("v", "by the oldest", at(0))]
    others += [("w", "seen01", at(0)), ("w", "by the next", at(0))]
    recent = baseline(features_at(tmp_path, at(1), views(*seen, *others)), "recent")
    answers = recent.recommend([Request(user_id="u", k=23)])
    assert answers.item_ids[21:].to_pylist() == ["by the next", "by the oldest"]
    assert [reason_of(code).label for code in answers.reason[21:]] == ["coviewed", "available"]


def test_coviews_beyond_the_best_few_fill_a_list_whose_filters_leave_those_out(tmp_path):
    others = [(f"u{n}", item) for n in range(3) for item in ("a", *"bcd"[: n + 1])]
    hits = [(f"fan{n}", "hit") for n in range(9)]
    features = features_at(tmp_path, at(1), views(*((*row, at(0)) for row in others + hits)))
    recommender = baseline(features, "recent")
    assert listed(recommender, Request(user_id="new", item_id="a", k=2, exclude=["b"])) == [
        "c",
        "d",
    ]


def test_a_result_window_includes_its_first_instant_and_not_its_last(tmp_path):
    events = views(
        *(("u", item, at(0)) for item in ("after", "gone at the start", "listed at the end")),
        ("u", "within", at(0, 1439)),
        ("u", "within", at(1)),
        ("u", "after", at(2)),
    )
    items = {
        "item_id": ["within", "after", "gone at the start", "listed at the end"],
        "listed_from": [None, None, None, at(2)],
        "listed_until": [None, None, at(1), at(9, 1)],
    }
    features = features_at(tmp_path, at(3), events, items=items)
    with features.open() as db:
        labels = label_window(db, at(1).date(), at(2).date())
        # The minute that ended inside the window is not yet dwell.
        assert sorted(labels.select("views, dwell, revisited").fetchall()) == [(1, 0, 0), (1, 0, 1)]


def test_a_skewed_table_is_solved_exactly():
    """Rates that already meet the constraints are the answer, however unequal the cells are."""
    down, across = np.indices((30, 30))
    samples = np.ceil(1e7 / (down + 1) ** 3 / (across + 1))
    rates = 0.1 * np.sqrt(down + 1) + 0.3 / np.sqrt(across + 1)
    np.testing.assert_allclose(smooth(samples, samples * rates, convex=True), rates, atol=1e-4)
