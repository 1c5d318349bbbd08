import numpy as np

from okaeri.models.blend import fitting
from okaeri.models.blend.fitting import Candidates
from okaeri.models.blend.priors import PRIORS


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
    strangers = candidates(lambda f: f["seen"])
    strangers.features["breadth"] = np.zeros(len(strangers.owner), np.float32)
    nothing = fitting.instructive(strangers)
    assert fitting.fit_weighted(nothing, "window").terms["seen"].weight == PRIORS["window"]["seen"]


def test_trees_learn_what_a_sum_cannot_and_stay_monotone():
    planted = candidates(lambda f: -2 * np.abs(f["age"]) + np.sin(3 * f["views"]))
    boosted = fitting.fit_boosted(planted, fitting.fit_weighted(planted, "next"), seed=0)

    def along(name):
        ramp = np.linspace(-2, 2, 41, dtype=np.float32)
        return boosted.score({other: ramp * (other == name) for other in planted.features})

    assert 15 < along("age").argmax() < 25
    assert (np.diff(along("views")) >= 0).all()
