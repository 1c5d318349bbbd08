import pytest

from okaeri.errors import InputError
from okaeri.tasks.features import plan as planning
from okaeri.tasks.ingest import ingest
from tests.models.helpers import at, views
from tests.sites import site

FROZEN = {"search_timing": "frozen"}


def plan(folder, days, settings=None, as_of=None, models=None, searched=()):
    events = views(*((f"u{n}", "a", at(day, n)) for day in range(days) for n in range(10)))
    searches = {"user_id": "u1", "timestamp": [at(day) for day in searched], "query": "q"}
    workspace = site(folder, events, settings, **{"searches": searches} if searched else {})
    return planning.plan_run(workspace, ingest(workspace), as_of, models)


def test_a_window_run_holds_out_its_horizon_before_the_day_after_the_newest_event(tmp_path):
    made = plan(tmp_path, 30, {"goal": "window"})
    assert (made.trial.day, made.final.day) == (at(23).date(), at(30).date())
    assert made.default == ("blend", "without-search")
    assert plan(tmp_path, 8, {"goal": "window"}).final.horizon_days == 2


def test_a_thin_log_widens_both_windows_and_says_so(tmp_path):
    made = plan(tmp_path, 30)
    assert (made.trial.day, made.final.targets_from) == (at(20).date(), at(0).date())
    assert len(made.notes) == 2


def test_frozen_windows_do_not_overlap_and_one_encoder_serves_a_week(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "ENOUGH_TARGETS", 70)
    cuts = [
        plan(tmp_path, 60, FROZEN, as_of=at(day).date(), searched=range(60)).final
        for day in (49, 55, 56)
    ]
    assert (cuts[1].searches_from, cuts[1].searches_until) == (at(18).date(), at(48).date())
    assert cuts[1].targets_from == at(48).date()
    assert [cut.encoder_until for cut in cuts] == [at(day).date() for day in (42, 42, 49)]
    assert cuts[0].encoder_fingerprint == cuts[1].encoder_fingerprint != cuts[2].encoder_fingerprint


def test_a_frozen_window_is_not_widened_past_the_searches(tmp_path):
    assert plan(tmp_path, 60, FROZEN, searched=range(20, 60)).final.targets_from == at(46).date()


def test_models_bring_what_they_need_and_the_baselines(tmp_path):
    made = plan(tmp_path, 9, models=["revisit"])
    assert {model_variant.model for model_variant in made.model_variants} == {
        "revisit",
        "popular",
        "recent",
        "frequent",
    }
    assert made.default == ("revisit", "smoothed")
    assert plan(tmp_path, 9, models=["blend"]).of("neural") == [("neural", "without-search")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"days": 2}, "too short to split"),
        ({"days": 14, "settings": {"goal": "window", "horizon_days": 7}}, "needs 15"),
        ({"days": 9, "as_of": at(0).date()}, "no events in the year before 2024-01-01"),
        ({"days": 9, "models": ["magic"]}, "no model 'magic'"),
    ],
)
def test_what_cannot_be_run_is_explained(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        plan(tmp_path, **arguments)


def test_the_setting_picks_the_model_that_serves_while_all_are_trained(tmp_path):
    made = plan(tmp_path, 9, {"model": "revisit"})
    assert (made.default.model, len(made.of("blend"))) == ("revisit", 1)


@pytest.mark.parametrize("setting", ["model", "goal", "plugins"])
def test_a_name_that_nothing_has_is_refused(tmp_path, setting):
    with pytest.raises(InputError, match="magic"):
        plan(tmp_path, 9, {setting: ["magic"] if setting == "plugins" else "magic"})
