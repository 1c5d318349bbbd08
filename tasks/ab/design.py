"""Turns the arms that a user names into the models and placements of a test."""

from typing import NamedTuple

from okaeri.errors import InputError
from okaeri.models.core.request import Request
from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.registry import PLACEMENTS
from okaeri.models.storage.version import Manifest

_SMALLEST_REQUESTS = (Request(), Request(item_id="-"), Request(cart=["-"]))


class Design(NamedTuple):
    """The fields of `ABTest` that say what is compared."""

    control: ModelVariant | None
    control_placement: str | None
    treatment: ModelVariant | None
    treatment_placement: str | None
    placement: str | None


def design_test(
    manifest: Manifest,
    kinds: dict[str, str],
    control: str | None,
    treatment: str | None,
    placement: str | None,
) -> Design:
    """Check the names and fill in the defaults. `kinds` has the kind of each placement."""
    if placement is not None and placement not in kinds:
        raise InputError(f"There is no placement {placement}. Use one of {', '.join(kinds)}.")
    if control is None and treatment is None:
        control, treatment = _without_and_with_search(manifest)
    if placement is None and control in kinds:
        placement = control
    rules = [name for name in (control, treatment) if name in kinds]
    for name in rules:
        _check_can_answer(name, placement, kinds)
    # An arm that is not named is what serves today.
    today = placement if rules and placement else str(manifest.default)
    first, second = (_arm(manifest, kinds, name or today) for name in (control, treatment))
    return Design(*first, *second, placement)


def _without_and_with_search(manifest: Manifest) -> tuple[str, str]:
    model = manifest.default.model
    if ModelVariant(model, WITH_SEARCH) not in manifest.model_variants:
        raise InputError(
            f"{model} has no variant with search to test. Name the arms, as in "
            f"`okaeri ab start --control none --treatment {manifest.default}`."
        )
    return f"{model}:{WITHOUT_SEARCH}", f"{model}:{WITH_SEARCH}"


def _arm(
    manifest: Manifest, kinds: dict[str, str], name: str
) -> tuple[ModelVariant | None, str | None]:
    if name in kinds:
        return None, name
    if name == "none":
        return None, None
    for model_variant in manifest.model_variants:
        if name in (model_variant.model, ":".join(model_variant)):
            return model_variant, None
    raise InputError(
        f"There is no {name}. An arm is a model of the serving version "
        f"({', '.join(map(str, manifest.model_variants))}), a placement ({', '.join(kinds)}), "
        "or none."
    )


def _check_can_answer(arm: str, placement: str | None, kinds: dict[str, str]) -> None:
    """Refuse an arm that needs what the tested placement's requests may lack."""
    if placement is None:
        raise InputError(
            f"Name the placement whose requests {arm} is to answer, as in "
            f"`okaeri ab start --placement for-you --treatment {arm}`."
        )
    for request in _SMALLEST_REQUESTS:
        if not _fault(kinds[placement], request) and (fault := _fault(kinds[arm], request)):
            raise InputError(f"{arm} cannot answer every request for {placement} ({fault}).")


def _fault(kind: str, request: Request) -> InputError | None:
    try:
        PLACEMENTS[kind].check(request)
    except InputError as error:
        return error
    return None
