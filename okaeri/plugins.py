"""Imports the modules that register a user's own models, retrievers and objectives."""

from importlib import import_module

from okaeri.errors import InputError
from okaeri.settings import Settings


def load_plugins(settings: Settings) -> None:
    """Import each module that the setting `plugins` names. Doing so again changes nothing."""
    for name in settings.plugins:
        try:
            import_module(name)
        except (ImportError, SyntaxError, ValueError) as error:
            raise InputError(
                f"plugins: {name} cannot be imported ({error}). Install it beside Okaeri, or put "
                "its folder on PYTHONPATH."
            ) from None
