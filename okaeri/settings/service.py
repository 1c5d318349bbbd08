"""How the HTTP service behaves."""

from okaeri.settings.section import Section


class Service(Section):
    """`[service]`"""
