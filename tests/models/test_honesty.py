"""No model sees the future or its own answers, and every run can be repeated."""

import numpy as np
import pandas as pd
import pytest

from okaeri.flows.learn import fit_and_evaluate
from okaeri.models.core.request import Request
from okaeri.models.ranking.blend import fold_of
from okaeri.models.ranking.ranker import read_rankers
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from tests.models.helpers import at, planted_shop
from tests.sites import site, train

SETTINGS = {"search_timing": "live", "neural": {"max_epochs": 3}}
AS_OF = at(20)
EVENTS, SEARCHES = planted_shop()
REQUESTS = [
    *(Request(user_id=f"u{number}") for number in range(100)),
    Request(user_id="new", searches=[{"query": "gardens"}]),
]


def run(folder, events, searches):
    return train(site(folder, events, SETTINGS, searches=searches), AS_OF.date())


def all_lists(recommender):
    return {c: recommender.recommend(REQUESTS, *c).lists() for c in recommender.model_variants}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return run(tmp_path_factory.mktemp("reference"), EVENTS, SEARCHES)


def first_pick_recall(validation, model, variant):
    score = next(s for s in validation.evaluation.scores if s.model_variant == (model, variant))
    return score.slices["history_0"]["recall_at_5"]


def test_neither_row_order_nor_anything_from_the_as_of_date_on_changes_any_output(
    reference, tmp_path
):
    def another_future(rows, **added):
        at_the_cut = pd.DataFrame(
            [{"user_id": user, "timestamp": AS_OF, **added} for user in ("u1", "later")]
        )
        return pd.concat([rows[rows.timestamp < AS_OF], at_the_cut]).sample(frac=1, random_state=1)

    recommender, validation = run(
        tmp_path,
        another_future(EVENTS, item_id="unheard of"),
        another_future(SEARCHES, query="ξένος"),
    )
    assert all_lists(recommender) == all_lists(reference[0])
    assert recommender.user_ids() == reference[0].user_ids()
    assert validation == reference[1]


def test_held_out_answers_reach_no_feature_or_weight_of_what_is_scored_on_them(reference, tmp_path):
    """One fold's users open other books in the held-out days. Only the other folds may notice."""
    original = reference[0].artifacts["state"].parents[3]
    workspace = site(tmp_path, EVENTS, SETTINGS, searches=SEARCHES)
    plan = plan_run(workspace, ingest(workspace), AS_OF.date())
    in_fold = fold_of([Request(user_id=user) for user in EVENTS.user_id], 3) == 0
    held_out = in_fold & (EVENTS.timestamp >= pd.Timestamp(plan.trial.day))
    changed = EVENTS.assign(item_id=EVENTS.item_id.mask(held_out, "b0" + EVENTS.item_id.str[-1]))
    workspace = site(tmp_path, changed, SETTINGS, searches=SEARCHES)
    logs = ingest(workspace)
    trial = fit_and_evaluate(workspace, logs, plan_run(workspace, logs, AS_OF.date()))

    learned = [
        f
        for f in tmp_path.glob("cache/steps/*/**/*")
        if f.suffix in (".npy", ".safetensors") or f.name == "table.json"
    ]
    assert len(learned) > 20
    for file in learned:
        assert file.read_bytes() == (original / file.relative_to(tmp_path)).read_bytes(), file
    # The targets of `similar` are capped by item over all users, so they are not of one fold.
    for name, folder in ((n, f) for n, f in trial.rankers.items() if "similar" not in n):
        ours, theirs = (
            read_rankers(published.parent / "cross-fitted")
            for published in (folder, reference[0].artifacts[name])
        )
        assert ours[0].terms == theirs[0].terms
        assert ours[1].terms != theirs[1].terms


@pytest.mark.parametrize("model", ["neural", "blend"])
def test_searches_help_new_visitors_on_planted_data(reference, model):
    validation = reference[1]
    assert first_pick_recall(validation, model, "with-search") > 0.95
    assert first_pick_recall(validation, model, "without-search") < 0.35
    assert all(gain.interval.low > 0 for gain in validation.evaluation.search_gains)


def test_searches_shuffled_among_users_do_not_help_and_never_touch_the_other_variant(
    reference, tmp_path
):
    shuffled = SEARCHES.assign(query=np.random.default_rng(0).permutation(SEARCHES["query"]))
    recommender, validation = run(tmp_path, EVENTS, shuffled)
    assert first_pick_recall(validation, "neural", "with-search") < 0.35
    assert all(gain.interval.low < 0 for gain in validation.evaluation.search_gains)
    ours, theirs = all_lists(recommender), all_lists(reference[0])
    for model_variant in ours:
        assert (ours[model_variant] == theirs[model_variant]) == (
            model_variant.variant != "with-search"
        )


def test_no_query_is_stored_in_a_version(reference):
    for artifact in reference[0].artifacts.values():
        for file in artifact.iterdir():
            assert not any(query.encode() in file.read_bytes() for query in set(SEARCHES["query"]))
