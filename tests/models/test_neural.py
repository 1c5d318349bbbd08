import numpy as np
import pyarrow as pa
import pytest
import torch

from okaeri.errors import OkaeriError
from okaeri.models.core.request import Request
from okaeri.models.core.state import microseconds
from okaeri.models.core.text import normalise
from okaeri.models.core.variant import ModelVariant
from okaeri.models.neural import encoder, encoder_training, tokens
from okaeri.models.neural.searches import SearchLog
from okaeri.models.neural.training import Learner
from okaeri.models.neural.user_vector import pool
from okaeri.models.neural.weights import Training, read_weights
from okaeri.models.recommender import Recommender
from okaeri.settings.models import Neural
from okaeri.tasks.training.network import fit_network, make_examples
from okaeri.tasks.training.searches import encode_searches, fit_encoder
from tests.models.helpers import at, batch_of, features_at, listed, planted_shop, views
from tests.sites import site, train

QUICK = {"max_epochs": 1}


def test_swem_hier_on_a_worked_example():
    four = [[3, -3], [0, -6], [0, 0], [9, -9]]
    two, one = [[1, 2], [-3, 4]], [[-1, 0.5]]
    pooled = pool(np.array([*four, *two, *one], float), np.array([4, 2, 1]))
    # The runs of the first user average to (1, -3) and (3, -5).
    assert pooled.tolist() == [[3, 0, 0, -3], [0, 3, -1, 0], [0, 0.5, -1, 0]]


def test_queries_are_read_after_nfkc_and_case_folding():
    assert normalise(" ＸＢＯＸ\u3000ｶﾞｲﾄﾞ  Straße") == "xbox ガイド strasse"


def test_numpy_serves_what_pytorch_learned(trained):
    weights = read_weights(trained.versions / "v1" / "encoder")
    queries = ["a longer query", "料理", "x"]
    characters = encoder.spell(encoder.code_points(queries), weights["alphabet"])
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    learned = encoder.read(torch, tensors, torch.from_numpy(characters))[0]
    served = encoder.Encoder(trained.versions / "v1" / "encoder").encode(queries[::-1])
    np.testing.assert_allclose(served[::-1], learned, atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(learned, axis=1), 1)


def test_the_encoder_reads_as_pytorchs_gru_would_and_sums_its_states():
    torch.manual_seed(0)
    gru, letters = torch.nn.GRU(4, encoder.WIDTH, bias=False), torch.randn(5, 4)
    reset, update, new = torch.arange(3 * encoder.WIDTH).chunk(3)
    # Ours has the proposal first, and gates of half the slope: sigmoid(2x) = (1 + tanh x) / 2.
    given, kept = (
        torch.cat([matrix[new], matrix[reset] / 2, matrix[update] / 2]).T
        for matrix in (gru.weight_ih_l0, gru.weight_hh_l0)
    )
    weights = {"character": letters, "input": given, "recurrent": kept, "bias": 0}
    weights |= {"start": torch.zeros(encoder.WIDTH), "output": torch.eye(encoder.WIDTH)}
    vectors, _ = encoder.read(torch, weights, torch.tensor([[2, 3, 4], [4, 0, 0]]))
    for vector, query in zip(vectors, ([2, 3, 4], [4]), strict=True):
        total = gru(letters[query])[0].sum(0)
        torch.testing.assert_close(vector, total / total.norm())


def test_titles_share_tokens_in_japanese_and_english():
    titles = ["料理の本", "Ｃook Book", "世界の料理", "book club", None]
    hashes = tokens.hashed_tokens(pa.table({"title": titles}))
    shared = tokens.numbered(hashes, tokens.vocabulary(hashes)).max(axis=1)
    assert shared[0] == shared[2] != shared[1] == shared[3] != shared[4] == 0


def search_log(folder, timing, **cut):
    days = {"too old": 4.99, "oldest": 5, "frozen": 27.9, "recent": 28, "latest": 34}
    searches = views(
        *(("u", at(day), q) for q, day in days.items()), columns=("user_id", "timestamp", "query")
    )
    settings = {"search_timing": timing, "neural": QUICK}
    features = features_at(
        folder, at(35), views(("u", "a", at(34))), settings, cut, searches=searches
    )
    fitted = fit_encoder(features.workspace, features.logs, features.cut)
    return features.state(), SearchLog(encode_searches(features, fitted), fitted)


def days_of(searches):
    return [
        round((timestamp - microseconds(at(0))) / 864e8, 2)
        for timestamp in searches.timestamp.tolist()
    ]


def test_live_timing_sees_the_thirty_days_strictly_before_each_moment(tmp_path):
    state, log = search_log(tmp_path, "live", searches_from=at(0).date())
    assert days_of(log.stored(np.array([0]), np.array([microseconds(at(28))]))) == [4.99, 5, 27.9]
    assert days_of(log.of_batch(batch_of(state, Request(user_id="u")))) == [5, 27.9, 28, 34]
    request = Request(
        user_id="u", timestamp=at(37), searches=[{"query": "new", "timestamp": at(36)}]
    )
    assert days_of(log.of_batch(batch_of(state, request))) == [27.9, 28, 34, 36]


def test_frozen_timing_takes_a_requests_searches_only_from_a_user_without_a_vector(tmp_path):
    state, log = search_log(
        tmp_path, "frozen", searches_from=at(5).date(), searches_until=at(28).date()
    )
    own = [{"query": "new", "timestamp": at(36)}]
    assert days_of(log.of_batch(batch_of(state, Request(user_id="u", searches=own)))) == [5, 27.9]
    assert days_of(log.of_batch(batch_of(state, Request(user_id="v", searches=own)))) == [36]


@pytest.mark.parametrize(("recipe", "logit_scale"), [("default", 10), ("paper", 1)])
def test_only_the_default_recipe_sharpens_the_encoders_cosines(recipe, logit_scale, monkeypatch):
    learners = []
    monkeypatch.setattr(encoder_training, "fit", lambda learner, *_: learners.append(learner))
    pairs = np.array([[0, 1]])
    encoder_training.train_encoder(["a", "b"], pairs, pairs, Neural(recipe=recipe), 0, None)
    assert learners[0].logit_scale == logit_scale


def test_the_papers_recipe_has_none_of_the_additions_and_still_learns(tmp_path):
    events, searches = planted_shop()
    settings = {"search_timing": "live", "neural": {"recipe": "paper", "max_epochs": 4}}
    recommender, validation = train(
        site(tmp_path, events, settings, searches=searches), models=["neural"]
    )
    weights = read_weights(recommender.artifacts["neural-with-search"])
    assert {name for name in weights if name.startswith("from_")} == {
        "from_history",
        "from_user",
        "from_search",
    }
    assert {curve.name for curve in validation.curves if "encoder" in curve.name} <= {
        "encoder_next_query_loss",
        "encoder_language_model_loss",
    }
    top = listed(recommender, Request(user_id="new", k=4, searches=[{"query": "歴史"}]))
    assert sorted(top) == ["b20", "b21", "b22", "b23"]


def test_a_hundred_thousand_items_are_learned_by_sampled_softmax_and_reached_by_attribute(tmp_path):
    """Red users open red items and blue users blue ones. Most of the catalogue is unseen."""
    random = np.random.default_rng(0)
    events = views(
        *(
            (f"u{user}", f"i{2 * random.integers(50_000) + user % 2}", at(user % 12, step))
            for user in range(2_000)
            for step in range(3)
        )
    )
    items = {"item_id": [f"i{n}" for n in range(100_000)], "colour": ["red", "blue"] * 50_000}
    users = {"user_id": [f"u{n}" for n in range(2_002)], "team": ["red", "blue"] * 1_001}
    workspace = site(tmp_path, events, {"neural": {"max_epochs": 2}}, items=items, users=users)
    recommender, _ = train(workspace, models=["neural"])
    for colour, user_without_views in enumerate(["u2000", "u2001"]):
        top = listed(recommender, Request(user_id=user_without_views, k=100))
        assert {int(item[1:]) % 2 for item in top} == {colour}


def test_training_that_meets_a_nan_fails_loudly():
    with pytest.raises(OkaeriError, match="diverged"):
        Learner({}, ["loss"], 1, 0, None).record("loss", torch.tensor(float("nan")))


def test_two_processes_train_one_network(tmp_path):
    events, _ = planted_shop()
    features = features_at(tmp_path, at(24), events, {"neural": {"devices": 2, "max_epochs": 4}})
    folder = fit_network(features, make_examples(features), None, None)
    losses = Training.read(folder).curves["training_loss"]
    assert len(losses) == 4
    assert losses[-1] < losses[0]
    model_variant = ModelVariant("neural", "without-search")
    recommender = Recommender(
        {"state": features.state_folder, model_variant.artifact: folder},
        [model_variant],
        model_variant,
    )
    assert sorted(listed(recommender, Request(user_id="new", k=3, item_id="b20"))) == [
        "b21",
        "b22",
        "b23",
    ]
