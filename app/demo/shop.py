"""The simulated shop's days: who searches for what, and who comes, looks and buys."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from okaeri.app.demo.checkout import Checkout
from okaeri.app.demo.words import ERRANDS, PHRASES
from okaeri.app.demo.world import TOPICS, VOLUMES, Books, Integers, People, Reals
from okaeri.files import atomic

Widget = Callable[[list[str], list[datetime]], list[list[str]]]
"""Given visitors and the moments that they arrive, the books to greet each of them with."""

DAYS = 60
PEOPLE = 14_000
VISITS_A_DAY = 1_900
REMEMBERED_VIEWS = 16
LONGEST_VISIT = 20
QUERIES = np.array(
    [
        [[phrase[language].format(subject[language]) for phrase in PHRASES] for language in (0, 1)]
        for subject in [topic[1:] for topic in TOPICS] + ERRANDS
    ]
)


class Bookshop:
    """A shop that grows for `days` days and then holds steady. `size` scales its traffic."""

    def __init__(self, first_day: date, size: float = 1, days: int = DAYS, seed: int = 0) -> None:
        self.first_day, self.size, self.days = first_day, size, days
        self.random = np.random.default_rng(seed)
        series_per_topic = max(1, round(3 * size**0.5))
        self.books = Books.invent(series_per_topic * VOLUMES, days, self.random)
        self.people = People.invent(max(50, round(PEOPLE * size)), self.random)
        self.checkout = Checkout(self.books, self.people, self.random.spawn(1)[0])
        self.day = 0
        self._seen = np.zeros((len(self.people.ids), REMEMBERED_VIEWS), np.int64)
        self._seen_on = np.full(self._seen.shape, -np.inf)
        self._view_count = np.zeros(len(self.people.ids), np.int64)
        self._search_focus = np.zeros(len(self.people.ids), np.int64)

    @property
    def today(self) -> date:
        """The next day to be played."""
        return self.first_day + timedelta(days=self.day)

    def regular(self) -> str:
        """The id of the person who has viewed the most."""
        return str(self.people.ids[self._view_count.argmax()])

    def newcomer(self) -> tuple[str, str]:
        """The id and topic of a person who has never visited, and searches for one topic most."""
        who = (self._search_focus * (self._view_count == 0)).argmax()
        return str(self.people.ids[who]), TOPICS[self.people.favourite[who]][1]

    def export(self, folder: Path, days: int = 1, widget: Widget | None = None) -> None:
        """Play some days, and add one file for them to each of `events/` and `searches/`."""
        played = [self.play(widget) for _ in range(days)]
        name = f"{self.today - timedelta(days=1)}.csv"
        _write(pd.concat(events for events, _ in played), folder / "events" / name)
        _write(pd.concat(searches for _, searches in played), folder / "searches" / name)

    def play(self, widget: Widget | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The next day's events and searches."""
        logs = self._visit(widget), self._search()
        self.day += 1
        return logs

    def _search(self) -> pd.DataFrame:
        people, random = self.people, self.random
        who = np.flatnonzero(random.random(len(people.ids)) < 0.045 * people.curiosity)
        errand = len(TOPICS) + random.integers(0, len(ERRANDS), len(who))
        subject = np.where(random.random(len(who)) < 0.15, errand, people.pick_topics(who, random))
        self._search_focus[who] += np.where(subject == people.favourite[who], 1, -5)
        start = random.integers(0, 86_000, len(who))
        # People rephrase, now and then in their other language.
        burst = np.repeat(np.arange(len(who)), random.integers(1, 4, len(who)))
        language = people.language[who[burst]] ^ (random.random(len(burst)) < 0.15)
        phrase = random.integers(0, len(PHRASES), len(burst))
        return pd.DataFrame(
            {
                "user_id": people.ids[who[burst]],
                "timestamp": self._clock(start[burst] + random.integers(0, 300, len(burst))),
                "query": QUERIES[subject[burst], language, phrase],
            }
        ).sort_values("timestamp", kind="stable")

    def _visit(self, widget: Widget | None) -> pd.DataFrame:
        random = self.random
        who = self._visitors()
        second = random.triangular(0, 70_000, 83_000, len(who)).astype(np.int64)
        book = self._next_book(who, None)
        if widget is not None:
            book = self._follow_widget(widget, who, second, book)
        steps = []
        for _ in range(LONGEST_VISIT):
            liked = self.books.topic[book] == self.people.favourite[who]
            familiar = ((self._seen[who] == book[:, None]) * self._memory(who)).any(axis=1)
            buys = random.random(len(who)) < 0.004 + 0.04 * liked + 0.03 * familiar
            steps.append((who, book, second, liked, buys))
            self._remember(who, book)
            stays = random.random(len(who)) < np.where(liked, 0.83, 0.62)
            second = second + random.integers(8, 80, len(who)) * (1 + liked)
            who, second, book = who[stays], second[stays], book[stays]
            book = self._next_book(who, book)
        columns = map(np.concatenate, zip(*steps, strict=True))
        views = pd.DataFrame(
            dict(zip(("who", "item", "second", "liked", "buys"), columns, strict=True))
        )
        views["page"] = np.where(random.random(len(views)) < 0.3, "sample", "book")
        return self.checkout.events(views, self.day, self.today)

    def _visitors(self) -> Integers:
        people = self.people
        popularity = 0.06 + 0.94 * min(1, self.day / max(1, self.days - 10)) ** 6
        aware = people.arrival < 0.3 + 0.7 * (self.day + 1) / self.days
        # Those who were here lately are the likeliest to come back.
        eagerness = aware * people.keenness * (1 + self._memory(slice(None)).max(axis=1))
        chance = eagerness / eagerness.sum() * VISITS_A_DAY * self.size * popularity
        return np.flatnonzero(self.random.random(len(chance)) < chance)

    def _next_book(self, who: Integers, current: Integers | None) -> Integers:
        """A book seen before, another by the author on screen, or one that suits their taste."""
        random = self.random
        book = self.books.draw(self.people.pick_topics(who, random), self.day, random)
        on_sale = self.books.on_sale(self.day)
        pull = self._memory(who) * on_sale[self._seen[who]]
        if current is not None:
            place = current % VOLUMES
            sibling = current - place + (place + random.integers(1, 3, len(who))) % VOLUMES
            book = np.where((random.random(len(who)) < 0.35) & on_sale[sibling], sibling, book)
            pull *= self._seen[who] != current[:, None]
        # Each remembered view pulls, so a book seen often and lately pulls hardest.
        reach = pull.cumsum(axis=1)
        luck = random.random(len(who)) * (reach[:, -1] + 7)
        recalled = self._seen[who, (reach > luck[:, None]).argmax(axis=1)]
        return np.where(luck < reach[:, -1], recalled, book)

    def _follow_widget(
        self, widget: Widget, who: Integers, second: Integers, otherwise: Integers
    ) -> Integers:
        """Visitors open the first book on their favourite topic, or else often just the first."""
        number = {item_id: book for book, item_id in enumerate(self.books.ids)}
        lists = widget(self.people.ids[who].tolist(), self._clock(second - 1).tolist())
        opened = otherwise.copy()
        for visit in np.flatnonzero(self.random.random(len(who)) < 0.7):
            if shown := [number[item_id] for item_id in lists[visit] if item_id in number]:
                liked = self.books.topic[shown] == self.people.favourite[who[visit]]
                opened[visit] = shown[liked.argmax()]
        return opened

    def _memory(self, who: Integers | slice) -> Reals:
        return 1 / (1 + 0.4 * (self.day - self._seen_on[who]))

    def _remember(self, who: Integers, book: Integers) -> None:
        slot = self._view_count[who] % REMEMBERED_VIEWS
        self._seen[who, slot], self._seen_on[who, slot] = book, self.day
        self._view_count[who] += 1

    def _clock(self, second: Integers) -> np.ndarray:
        return np.datetime64(self.today, "s") + second.astype("m8[s]")


def simulate(
    folder: Path, until: date, size: float = 1, days: int = DAYS, seed: int = 0
) -> Bookshop:
    """Write the days before `until` as `events/`, `searches/`, `items.csv` and `users.csv`."""
    shop = Bookshop(until - timedelta(days=days), size, days, seed)
    _write(shop.books.frame(shop.first_day), folder / "items.csv")
    _write(shop.people.frame(), folder / "users.csv")
    shop.export(folder, days)
    return shop


def _write(rows: pd.DataFrame, file: Path) -> None:
    with atomic(file) as draft:
        rows.to_csv(draft, index=False)
