"""The books and the people of the simulated shop. They stay the same from day to day."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from okaeri.app.demo.words import GENRES, SUPPLIES, TITLES, TOPICS_PER_GENRE

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]

TOPICS = [(genre, *names) for genre, topics in GENRES.items() for names in topics]
VOLUMES = 5
"""Each author has written one series of this many books."""
_NEVER = 10_000
SUPPLY_IDS = [f"s{number}" for number in range(1, len(SUPPLIES) + 1)]


@dataclass(frozen=True)
class Books:
    """The books, numbered by topic and then by series. Days count from the shop's first."""

    ids: NDArray[np.str_]
    topic: Integers
    appeal: Reals
    price: Integers
    listed_from: Integers
    listed_until: Integers

    @classmethod
    def invent(cls, per_topic: int, days: int, random: np.random.Generator) -> Books:
        count = per_topic * len(TOPICS)
        fate = random.random(count)
        # Each topic's first book is always on sale, so that no topic is ever empty.
        fate[::per_topic] = 0.5
        return cls(
            ids=np.char.mod("b%d", np.arange(1, count + 1)),
            topic=np.arange(count) // per_topic,
            appeal=random.lognormal(0, 0.9, count),
            price=random.integers(4, 25, count) * 100,
            listed_from=np.where(fate < 0.2, random.integers(0, days, count), -365),
            listed_until=np.where(fate > 0.95, random.integers(1, days, count), _NEVER),
        )

    def on_sale(self, day: int) -> NDArray[np.bool_]:
        return (self.listed_from <= day) & (day < self.listed_until)

    def bestseller(self) -> str:
        """The id of the most appealing first volume whose series is always on sale."""
        always = (self.listed_from < 0) & (self.listed_until == _NEVER)
        appeal = self.appeal[::VOLUMES] * always.reshape(-1, VOLUMES).all(axis=1)
        return str(self.ids[VOLUMES * appeal.argmax()])

    def draw(self, topics: Integers, day: int, random: np.random.Generator) -> Integers:
        """For each topic, a book on sale that day, by its appeal."""
        appeal = (self.appeal * self.on_sale(day)).reshape(len(TOPICS), -1)
        edges = np.cumsum(appeal / appeal.sum(axis=1, keepdims=True))
        return np.searchsorted(edges, topics + random.uniform(1e-9, 1 - 1e-9, len(topics)))

    def frame(self, first_day: date) -> pd.DataFrame:
        """The items file: the books, and then the supplies."""
        per_topic = len(self.ids) // len(TOPICS)
        titles = []
        for book, topic in enumerate(self.topic):
            series, volume = divmod(book % per_topic, VOLUMES)
            cycle, pattern = divmod(series, len(TITLES))
            name = TITLES[pattern].format(TOPICS[topic][1].title())
            titles.append(f"{name} {cycle * VOLUMES + volume + 1}")
        start = np.datetime64(first_day)
        books = pd.DataFrame(
            {
                "item_id": self.ids,
                "title": titles,
                "author": [f"Author {n // VOLUMES + 1:03}" for n in range(len(titles))],
                "genre": [TOPICS[topic][0] for topic in self.topic],
                "price": self.price,
                "listed_from": start + self.listed_from.astype("m8[D]"),
                "listed_until": pd.Series(start + (self.listed_until - 1).astype("m8[D]")).where(
                    self.listed_until < _NEVER
                ),
            }
        )
        supplies = pd.DataFrame([row[:2] for row in SUPPLIES], columns=["title", "price"]).assign(
            item_id=SUPPLY_IDS, genre="Supplies", listed_from=start - np.timedelta64(365, "D")
        )
        return pd.concat([books, supplies], ignore_index=True)


@dataclass(frozen=True)
class People:
    """The people. All use the search engine from the first day, and find the shop one by one."""

    ids: NDArray[np.str_]
    gender: NDArray[np.str_]
    favourite: Integers
    language: Integers
    """0 for English and 1 for Japanese, as in the word lists."""
    keenness: Reals
    curiosity: Reals
    """How much they search; zero for those whom the search engine never sees."""
    arrival: Reals
    """The share of the shop's final popularity at which they hear of it."""

    @classmethod
    def invent(cls, count: int, random: np.random.Generator) -> People:
        favourite = random.integers(0, len(TOPICS), count)
        leaning = 0.35 + 0.3 * (favourite // TOPICS_PER_GENRE % 2)
        return cls(
            ids=np.char.mod("u%d", np.arange(1, count + 1)),
            gender=np.where(random.random(count) < leaning, "female", "male"),
            favourite=favourite,
            language=(random.random(count) < 0.6).astype(np.int64),
            keenness=random.lognormal(0, 0.9, count),
            curiosity=random.lognormal(0, 0.4, count) * (random.random(count) < 0.85),
            arrival=random.random(count),
        )

    def pick_topics(self, who: Integers, random: np.random.Generator) -> Integers:
        """A topic for each person: mostly their favourite, else one of its genre, else any."""
        favourite, luck = self.favourite[who], random.random(len(who))
        any_topic = random.integers(0, len(TOPICS), len(who))
        nearby = favourite - favourite % TOPICS_PER_GENRE + any_topic % TOPICS_PER_GENRE
        return np.select([luck < 0.65, luck < 0.85], [favourite, nearby], any_topic)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({"user_id": self.ids, "gender": self.gender})
