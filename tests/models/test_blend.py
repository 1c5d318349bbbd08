import numpy as np
import pytest

from okaeri.models.ranking import fitting
from okaeri.models.ranking.fitting import Candidates
from okaeri.models.ranking.priors import PRIORS
from okaeri.models.ranking.ranker import Ranker, Term, score_by_fold


def candidates(attraction, requests=1_500):
    """Ten for each request, of which one is chosen by a softmax over `attraction`."""
    random = np.random.default_rng(0)
    names = ("seen", "network", "views", "age")
    features = {name: random.normal(size=10 * requests).astype(np.float32) for name in names}
    noisy = (attraction(features) + random.gumbel(size=10 * requests)).reshape(-1, 10)
    hit = (noisy == noisy.max(axis=1, keepdims=True)).ravel()
    return Candidates(np.arange(requests).repeat(10), hit, features)


def test_the_weighted_sum_finds_planted_weights_but_never_holds_views_against_an_item():
    planted = candidates(lambda f: f["network"] - 0.5 * f["age"] - f["views"] / 4)
    weights = {
        name: term.weight for name, term in fitting.fit_weighted(planted, "next").terms.items()
    }
    np.testing.assert_allclose(list(weights.values()), [0, 1, 0, -0.5], atol=0.1)


def test_unknown_users_teach_nothing_so_the_weights_stay_the_goals_prior():
    unknown_items = candidates(lambda f: f["seen"])
    unknown_items.features["breadth"] = np.zeros(len(unknown_items.request_index), np.float32)
    nothing = fitting.trainable_requests(unknown_items)
    assert fitting.fit_weighted(nothing, "window").terms["seen"].weight == PRIORS["window"]["seen"]


def test_a_feature_is_held_within_what_training_met():
    ranker = Ranker(terms={"seen": Term(weight=2, low=-1, high=3)})
    assert ranker.score({"seen": np.array([-5, 1, 5], np.float32)}).tolist() == [-2, 2, 6]


def test_a_features_range_is_what_it_spanned_or_wide_if_it_never_varied():
    planted = candidates(lambda f: f["network"], requests=50)
    planted.features["seen"][:] = 0
    terms, age = fitting.fit_weighted(planted, "next").terms, planted.features["age"]
    assert (terms["age"].low, terms["age"].high) == (age.min(), age.max())
    assert terms["seen"].low < -1 < 1 < terms["seen"].high


def test_a_search_alone_makes_a_user_known():
    known_by = {"breadth": np.array([0, 0, 1]), "just_searched": np.array([0, 1, 0])}
    taught = fitting.trainable_requests(Candidates(np.arange(3), np.ones(3, bool), known_by))
    assert taught.request_index.tolist() == [1, 2]


def test_each_fold_is_scored_by_its_own_ranker():
    rankers = [Ranker(terms={"seen": Term(weight=w, low=0, high=9)}) for w in (1, 10)]
    features = {"seen": np.array([1, 2, 3], np.float32)}
    assert score_by_fold(rankers, np.array([1, 0, 1]), features).tolist() == [10, 2, 30]


def test_the_loss_counts_five_hits_of_a_request_at_most_and_its_slopes_are_true():
    hit = np.array([True, False, *[True] * 8, False, False])
    softmax = fitting._Softmax(Candidates(np.repeat([0, 1], [2, 10]), hit, {}))
    assert softmax(np.zeros(12))[0] == pytest.approx(np.log(2) + 5 * np.log(10))

    score, nudges = np.linspace(-1, 1, 12), 1e-5 * np.eye(12)
    loss, slope, bend = softmax(score)
    nudged = [softmax(score + nudge) for nudge in nudges]
    np.testing.assert_allclose([(one[0] - loss) / 1e-5 for one in nudged], slope, atol=1e-4)
    bends = [(one[1][at] - slope[at]) / 1e-5 for at, one in enumerate(nudged)]
    np.testing.assert_allclose(bends, bend, atol=1e-4)


def test_trees_learn_what_a_sum_cannot_and_stay_monotone():
    planted = candidates(lambda f: -2 * np.abs(f["age"]) + np.sin(3 * f["views"]))
    boosted = fitting.fit_boosted(planted, fitting.fit_weighted(planted, "next"), seed=0)

    def along(name):
        ramp = np.linspace(-2, 2, 41, dtype=np.float32)
        return boosted.score({other: ramp * (other == name) for other in planted.features})

    assert 15 < along("age").argmax() < 25
    assert (np.diff(along("views")) >= 0).all()
