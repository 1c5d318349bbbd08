"""How the night run behaves."""

from okaeri.settings.section import Section


class Operations(Section):
    """`[operations]`"""
