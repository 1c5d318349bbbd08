"""Tells a folder of a catalogue's snapshots from a folder of its pieces."""

import re

from okaeri.tasks.ingest.sources import ParsedSource

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(0\d|1[0-2])[-_./]?([0-3]\d)")


def keep_newest_snapshot(items: ParsedSource) -> None:
    """Where the files mostly repeat each other's ids, keep the newest files alone.

    Dates in the paths say which are newest, and one date may have several files. Without dates,
    the times at which the files were written say it.
    """
    labels = list(items.tables)
    if not _are_snapshots(items, labels):
        return
    dates = {label: max(_DATE.findall(label), default=()) for label in labels}
    if all(dates.values()) and len(set(dates.values())) > 1:
        newest = [label for label in labels if dates[label] == max(dates.values())]
        if _are_snapshots(items, newest):
            newest = [max(newest, key=_natural_order)]
    else:
        written = {label: items.files[label].path.stat().st_mtime for label in labels}
        newest = [max(labels, key=lambda label: (written[label], _natural_order(label)))]
    described = _described(items, newest[0])
    # A file with other columns altogether, such as the stock, adds to the catalogue.
    kept = [
        label for label in labels if label in newest or not _described(items, label) & described
    ]
    items.tables = {label: items.tables[label] for label in (kept if described else newest)}
    items.report["snapshot"] = newest


def _are_snapshots(items: ParsedSource, labels: list[str]) -> bool:
    if len(labels) < 2:
        return False
    paths = [items.tables[label].path for label in labels]
    counted = items.cache.table(
        "repeats",
        [path.stem for path in paths],
        lambda _: items.reader.database.records("ingest/shared_ids", files=paths)[0],
    )
    return counted.facts["shared"] > counted.facts["ids"] / 2


def _described(items: ParsedSource, label: str) -> set[str]:
    facts = items.tables[label].facts
    return set(facts["names"]) - {facts["columns"]["item_id"]}


def _natural_order(label: str) -> str:
    """Pad the numbers in a name, so that `items-10` comes after `items-9`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), label)
