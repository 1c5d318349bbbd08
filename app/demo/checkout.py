"""Turns the simulated shop's page views into its event log, with carts, orders and logins."""

from datetime import date

import numpy as np
import pandas as pd

from okaeri.app.demo.words import SUPPLIES
from okaeri.app.demo.world import SUPPLY_IDS, VOLUMES, Books, People

COLUMNS = ["user_id", "anonymous_id", "item_id", "timestamp", "event", "page"]
COLUMNS += ["order_id", "quantity", "price"]


class Checkout:
    """Buyers of a book often take the next volume too, and some reorder supplies on a cycle."""

    def __init__(self, books: Books, people: People, random: np.random.Generator) -> None:
        self._books, self._people, self._random = books, people, random
        count = len(people.ids)
        # Items are numbered through the books, and then through the supplies.
        self._item_ids = np.concatenate([books.ids, SUPPLY_IDS])
        self._prices = np.concatenate([books.price, [price for _, price, _ in SUPPLIES]])
        self._supply = random.integers(0, len(SUPPLIES), count)
        self._supply_due = np.where(random.random(count) < 0.12, 0, np.inf)
        # A few people use the computer of the person before them.
        shares = (random.random(count) < 0.02) & (np.arange(count) > 0)
        self.cookies = np.char.mod("c%d", np.arange(1, count + 1) - shares)
        self._orders = 0
        self._returns = pd.DataFrame()

    def events(self, views: pd.DataFrame, day: int, today: date) -> pd.DataFrame:
        """The day's log, from views with the columns who, item, second, page, liked and buys."""
        luck = self._random.random(len(views))
        tempted = views["liked"] & ~views["buys"]
        chosen = views[views["buys"]]
        bought = pd.concat([chosen, self._next_volumes(chosen, day), self._supplies(views, day)])
        carted = pd.concat([bought, views[tempted & (luck < 0.02)]])
        wished = views[tempted & (luck > 0.97)]
        orders = self._place_orders(bought, views)
        rows = pd.concat(
            [
                views.assign(event="view"),
                carted.assign(event="cart", second=carted["second"] + 4),
                wished.assign(event="wishlist", second=wished["second"] + 4),
                orders,
                self._take_returns(orders, day),
            ],
            ignore_index=True,
        ).sort_values("second", kind="stable")
        who = rows["who"].to_numpy()
        return rows.assign(
            user_id=pd.Series(self._people.ids[who], rows.index).where(self._logged_in(rows)),
            anonymous_id=self.cookies[who],
            item_id=self._item_ids[rows["item"]],
            timestamp=np.datetime64(today, "s") + rows["second"].to_numpy(np.int64).astype("m8[s]"),
        ).astype({"quantity": "Int64", "price": "Int64"})[COLUMNS]

    def _next_volumes(self, chosen: pd.DataFrame, day: int) -> pd.DataFrame:
        in_series = chosen[chosen["item"] % VOLUMES < VOLUMES - 1]
        sequels = in_series.assign(item=in_series["item"] + 1, second=in_series["second"] + 2)
        wanted = self._random.random(len(sequels)) < 0.5
        return sequels[wanted & self._books.on_sale(day)[sequels["item"]]]

    def _supplies(self, views: pd.DataFrame, day: int) -> pd.DataFrame:
        last_views = views.drop_duplicates("who", keep="last")
        due = last_views[self._supply_due[last_views["who"]] <= day]
        supply = self._supply[due["who"]]
        self._supply_due[due["who"]] = day + np.array([days for _, _, days in SUPPLIES])[supply]
        return due.assign(item=len(self._books.ids) + supply)

    def _place_orders(self, bought: pd.DataFrame, views: pd.DataFrame) -> pd.DataFrame:
        """One order for each visit in which something was chosen, placed as the visit ends."""
        lines = bought[["who", "item"]].drop_duplicates()
        buyers, order = np.unique(lines["who"], return_inverse=True)
        first_number, self._orders = self._orders + 1, self._orders + len(buyers)
        is_supply = lines["item"] >= len(self._books.ids)
        return lines.assign(
            event="conversion",
            second=lines["who"].map(views.groupby("who")["second"].max() + 30),
            order_id=[f"o{number}" for number in first_number + order],
            quantity=1 + self._random.binomial(2, np.where(is_supply, 0.3, 0.01)),
            price=self._prices[lines["item"]],
        )

    def _take_returns(self, orders: pd.DataFrame, day: int) -> pd.DataFrame:
        """The returns that arrive today. A few of today's books will come back later."""
        regretted = orders[
            (orders["item"] < len(self._books.ids)) & (self._random.random(len(orders)) < 0.03)
        ]
        later = regretted.assign(event="return", due=day + self._random.integers(2, 8))
        waiting = pd.concat([self._returns, later]) if len(self._returns) else later
        self._returns = waiting[waiting["due"] > day]
        return waiting[waiting["due"] <= day]

    def _logged_in(self, rows: pd.DataFrame) -> pd.Series:
        """A fifth of visits begin logged out. Those visitors log in later, or when they pay."""
        count = len(self._people.ids)
        logged_out = self._random.random(count) < 0.2
        rows_before_login = logged_out * self._random.integers(1, 8, count)
        is_late = rows.groupby("who").cumcount() >= rows_before_login[rows["who"]]
        return is_late | rows["order_id"].notna()
