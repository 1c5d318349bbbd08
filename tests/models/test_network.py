"""The network's inputs, lessons and loss, beside figures worked out apart from them."""

import numpy as np
import pytest
import torch

from okaeri.models.neural import network, network_training, training
from okaeri.models.neural.examples import NextItemDataset
from okaeri.models.neural.searches import Searches
from okaeri.models.neural.trend import Trend
from okaeri.models.neural.weights import CurveLabel
from okaeri.models.storage.tables import DAY, MINUTE, NEVER
from okaeri.settings.models import Neural
from okaeri.tasks.training.network import make_examples, read_examples
from tests.models.helpers import at, features_at, views


def test_a_trend_is_the_visitors_before_each_day_halving_every_two_days():
    visits = {"day": np.array([10, 12]), "item": np.array([1, 1]), "visitors": np.array([4, 1])}
    trend = Trend(visits, items=3, cut=13 * DAY)
    counts = np.expm1(trend.of(np.array([1, 2]))) / 2
    np.testing.assert_allclose(counts.T, [[0, 4, 4 * 0.5**0.5, 3], [0] * 4], rtol=1e-5)
    assert trend.row(np.array([10 * DAY, 13 * DAY - 1])).tolist() == [0, 2]


def test_a_clock_falls_from_one_on_each_of_its_scales():
    found = network.clock(np.full(3, 30 * MINUTE), np.array([30 * MINUTE, 0, NEVER]))
    expected = [[1] * 4, np.exp([-30, -1, -1 / 48, -1 / 336]), [0] * 4]
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_bag_skips_empty_places_and_keeps_the_length_of_one_token():
    table = np.array([[9.0], [1], [3]])
    found = network.bag(table, np.array([[1, 2], [2, 0], [0, 0]]))
    np.testing.assert_allclose(found[:, 0], [4 / 2**0.5, 3, 0])


@pytest.mark.parametrize(("live", "age"), [(True, np.exp(-1)), (False, 1)])
def test_a_user_without_searches_gets_the_mean_vector_and_only_live_searches_age(live, age):
    vectors = np.array([[1.0] * 128, [-3.0] * 128])
    searches = Searches(np.array([1, 1]), np.array([-DAY, 0]), np.array([0, 1]), vectors, None)
    mean = np.full(256, 7, np.float32)
    pooled, last, clock = network.search_inputs(searches, np.full(2, MINUTE), mean, live)
    assert pooled[:, [0, 128]].tolist() == [[7, 7], [0, -1]]
    assert last[:, 0].tolist() == [0, -3]
    np.testing.assert_allclose(clock[:, 0], [0, age], atol=1e-9)


def test_the_forward_pass_on_one_number_an_item():
    weights = {
        "user_token": np.zeros((1, 1)),
        "hidden_bias": np.array([0.5, -100]),
        "from_history": np.array([[1.0, 1]]),
        "from_last_item": np.array([[10.0, 0]]),
        "from_item_before": np.array([[100.0, 0]]),
        "to_item": np.array([[2.0], [1]]),
        "to_trend": np.array([[0.1], [1]]),
        "to_repeat": np.zeros((2, 9)),
        "repeat_bias": np.arange(9.0, 0, -1),
    }
    history = np.array([[4, 5, 6, 5, *[-1] * 6]])
    inputs = network.NetworkInputs(history, None, np.zeros((1, 0), int))
    vectors = np.array([[1.0, 2, 3, 2, *[99] * 6]])[..., None]
    user_vector, following, _, bonus = network.forward(np, weights, inputs, vectors)
    hidden = 0.5 + 2 + 10 * 1 + 100 * 2
    assert (user_vector.item(), following.item()) == pytest.approx((2 * hidden, 1 + 0.01 * hidden))
    assert bonus.tolist() == [[9, 9, 8, 0, *[0] * 6]]


def dataset_of(folder, rows, as_published=False, **tables):
    features = features_at(folder, at(15), views(*rows), **tables)
    examples, state = make_examples(features), features.state()
    trend = Trend(dict(np.load(examples / "visits.npz")), len(state.items), state.cut)
    return NextItemDataset(read_examples(examples), state, None, trend, as_published, seed=0)


WALK = [("u", item, at(day)) for day, item in zip((0, 7, 14, 14.5), "abac", strict=True)]


def test_examples_lose_half_their_weight_in_two_weeks_unless_as_published(tmp_path):
    weight = dataset_of(tmp_path, WALK).weight
    assert (weight[0] / weight[2], weight.mean()) == pytest.approx((0.5, 1))
    assert set(dataset_of(tmp_path, WALK, as_published=True).weight) == {1}


def test_only_an_item_that_is_met_twice_has_a_vector_of_its_own(tmp_path):
    assert dataset_of(tmp_path, WALK).item_row.tolist() == [1, 2, 0]


def test_the_loss_is_that_of_the_served_scores_without_the_item_on_screen(tmp_path):
    items = {"item_id": list("abcd"), "colour": ["red", "blue"] * 2}
    dataset = dataset_of(tmp_path, [*WALK, ("v", "d", at(3)), ("v", "b", at(8))], items=items)
    shapes = {
        n: (shape, 0.2) for n, (shape, _) in network_training._shapes(dataset, Neural()).items()
    }
    learner = network_training._NetworkLearner(shapes, [], 1, 0, None).eval()
    served = network_training._for_serving(learner.arrays(), dataset)
    everything = dataset(np.arange(len(dataset.weight)))
    inputs, vectors = everything.inputs, served["item_vector"][:, :-1]

    user_vector, following, _, bonus = network.forward(np, served, inputs, vectors[inputs.history])
    scores = (
        user_vector @ vectors.T + served["item_bias"] + following * everything.trend[everything.day]
    )
    for row, history in enumerate(inputs.history):
        np.add.at(scores[row], history[history >= 0], bonus[row, history >= 0])
        scores[row, history[:1][history[:1] >= 0]] = -np.inf
    losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(len(scores)), everything.target]
    with torch.no_grad():
        loss = learner._loss(training._as_tensors(everything))
    assert loss.item() == pytest.approx(np.average(losses, weights=dataset.weight), rel=1e-4)
    np.testing.assert_allclose(served["item_vector"][:, -1], everything.trend[-1])


def test_sampled_choices_hold_every_target_and_know_their_chance_of_being_drawn(tmp_path):
    dataset = dataset_of(tmp_path, [(f"u{n}", f"i{n}", at(1)) for n in range(2_000)])
    batch = dataset(np.arange(8))
    assert set(batch.target) <= set(batch.choices)
    np.testing.assert_allclose(np.exp(batch.log_inclusion), 1 - (1 - 1 / 2_000) ** (512 + 8))
    assert len(batch.choices) == pytest.approx(2_000 * np.exp(batch.log_inclusion[0]), rel=0.1)


def test_a_batch_has_its_histories_items_even_if_none_was_drawn(tmp_path):
    crowd = [(f"u{n}", f"i{n}", at(1)) for n in range(20_000)]
    dataset = dataset_of(tmp_path, [("u", "a", at(0)), *crowd, ("u", "i1", at(2))])
    batch = dataset(np.array([len(dataset.weight) - 1]))
    assert batch.item_rows[batch.inputs.history[0, 0]] == dataset.item_row[0] > 0


@pytest.mark.parametrize(
    ("losses", "kept"), [([4.0, 3.9, 3.95, 4.01], 2), ([4.0, 3.9, 3.8, 3.795, 3.85], 5)]
)
def test_training_ends_on_a_stall_and_goes_back_only_after_a_clear_loss(
    tmp_path, monkeypatch, losses, kept
):
    def scripted(self, _):
        self.weights["hidden_bias"].data.fill_(self.current_epoch + 1)
        return 0 * self.weights["item"].sum() + losses[self.current_epoch]

    monkeypatch.setattr(network_training._NetworkLearner, "_loss", scripted)
    # Lightning would otherwise take these for a job of four processes.
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_JOB_NAME", "nightly")
    dataset = dataset_of(tmp_path, [(f"u{n}", f"i{n % 2}", at(1)) for n in range(20)])
    weights, curves = network_training.train_network(dataset, Neural(), 0, CurveLabel(None, ""))
    assert curves["validation_loss"] == pytest.approx(losses)
    assert set(weights["hidden_bias"]) == {kept}
