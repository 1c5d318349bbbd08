import numpy as np
import pytest

from okaeri.models.ranking import fitting
from okaeri.models.ranking.fitting import LabelledCandidates
from okaeri.models.ranking.priors import prior_weights
from okaeri.models.ranking.ranker import Ranker, Term, prior_ranker, score_by_group
from okaeri.models.retrieval.base import RISING

NAMES = ("seen", "network", "views", "age")
PRIOR = prior_ranker((), dict.fromkeys(NAMES, 0.1))
DIRECTIONS = {"views": RISING}


def candidates(attraction, requests=1_500, each=10):
    """Of each request's candidates, one is chosen by a softmax over `attraction`."""
    random = np.random.default_rng(0)
    features = {name: random.normal(size=each * requests).astype(np.float32) for name in NAMES}
    noisy = (attraction(features) + random.gumbel(size=each * requests)).reshape(-1, each)
    hit = (noisy == noisy.max(axis=1, keepdims=True)).ravel()
    return LabelledCandidates(np.arange(requests).repeat(each), hit.astype(np.float32), features)


def weights_of(planted):
    return [t.weight for t in fitting.fit_weights(planted, PRIOR, DIRECTIONS, 15).terms.values()]


@pytest.mark.parametrize("each", [10, 80], ids=["all candidates", "sampled misses"])
def test_the_weighted_sum_finds_planted_weights_but_never_holds_views_against_an_item(each):
    planted = candidates(lambda f: f["network"] - 0.5 * f["age"] - f["views"] / 4, each=each)
    np.testing.assert_allclose(weights_of(planted), [0, 1, 0, -0.5], atol=0.1)


def test_hits_that_count_more_pull_the_weights_their_way():
    planted = candidates(lambda f: 0 * f["age"])
    bought = planted.label * np.where(planted.features["seen"] > 0, 3, 1)
    assert weights_of(planted._replace(label=bought))[0] > 0.25 > weights_of(planted)[0] + 0.15


def test_with_nothing_to_learn_from_the_prior_stays():
    nothing = candidates(lambda f: f["seen"]).where(np.zeros(15_000, bool))
    assert fitting.fit_weights(nothing, PRIOR, DIRECTIONS) == PRIOR


def test_a_feature_that_no_log_has_measured_starts_in_its_direction():
    assert prior_weights("next", ["mine", "other"], {"mine": RISING}) == {"mine": 0.5, "other": 0}


def test_a_feature_is_held_within_what_training_met_and_is_zero_when_left_out():
    ranker = Ranker(retrievers=(), terms={"seen": Term(weight=2, low=-1, high=3)})
    assert ranker.score(np.arange(3), {"seen": np.float32([-5, 1, 5])}).tolist() == [-2, 2, 6]
    assert ranker.score(np.arange(3), {}).tolist() == [0, 0, 0]


def test_a_features_range_is_what_it_spanned_or_wide_if_it_never_varied():
    planted = candidates(lambda f: f["network"], requests=50)
    planted.features["seen"][:] = 0
    terms, age = fitting.fit_weights(planted, PRIOR, {}).terms, planted.features["age"]
    assert (terms["age"].low, terms["age"].high) == (age.min(), age.max())
    assert terms["seen"].low < -1 < 1 < terms["seen"].high


def test_each_group_is_scored_by_its_own_ranker():
    rankers = [prior_ranker((), {"seen": weight}) for weight in (1, 10)]
    scores = score_by_group(
        rankers, np.array([1, 0, 1]), np.arange(3), {"seen": np.float32([1, 2, 3])}
    )
    assert scores.tolist() == [10, 2, 30]


def test_the_loss_counts_five_hits_of_a_request_at_most_and_its_slopes_are_true():
    softmax = fitting._Softmax(np.repeat([0, 1], [2, 10]), np.array([1.0, 0, *[1] * 8, 0, 0]))
    assert softmax(np.zeros(12))[0] == pytest.approx(np.log(2) + 5 * np.log(10))
    score, nudges = np.linspace(-1, 1, 12), 1e-5 * np.eye(12)
    loss, slope = softmax(score)
    np.testing.assert_allclose(
        [(softmax(score + n)[0] - loss) / 1e-5 for n in nudges], slope, atol=1e-4
    )


def test_the_top_is_refined_only_with_enough_hits_and_keeps_the_ranges():
    """Age is wanted among the best candidates, and unwanted among the rest."""

    def attraction(features):
        return features["network"] + features["age"] * np.where(features["network"] > 1, 0.5, -0.5)

    planted = candidates(attraction, requests=5_000, each=100)
    first = fitting.fit_weights(planted, PRIOR, {})
    refined = fitting.refine_top(planted, first, {})
    assert refined.terms["age"].weight > first.terms["age"].weight + 0.1
    assert refined.terms["network"].low == first.terms["network"].low
    assert fitting.refine_top(planted.where(planted.request_index < 500), first, {}) == first
