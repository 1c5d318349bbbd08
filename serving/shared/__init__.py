"""Keeps several machines in step. Each one still answers from its own disk.

following one exchange of both kinds
mirror    the serving version, items, rules and A/B design, through `operations.versions_url`
log       the table in `service.database_url` to which every machine appends
replica   what goes into that log, and how it is copied into this machine's stores
"""
