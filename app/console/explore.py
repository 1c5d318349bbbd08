"""The Explore page: every placement's list for a customer, an item, a cart or a query.

The lists are previews, so they expose nobody to a test and are not recorded.
"""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, Field
from starlette.datastructures import QueryParams

from okaeri.app.console.lookup import Item, Lookup
from okaeri.errors import InputError
from okaeri.models.core.request import Id, Request, Search, Text, clean_id
from okaeri.models.core.variant import WITH_SEARCH
from okaeri.models.registry import PLACEMENTS
from okaeri.serving.preview import preview
from okaeri.serving.service import RecommendationService

LIST_LENGTH = 5
MAX_CART = 20


class Form(BaseModel, frozen=True, str_strip_whitespace=True):
    """What the page is asked to show."""

    customer: Text = ""
    item: Text = ""
    """An id, or words of a title."""
    cart: list[Id] = Field(default_factory=list, max_length=MAX_CART)
    query: Text = Field("", repr=False)

    @classmethod
    def submitted(cls, fields: QueryParams) -> Self:
        """Return the form, after the button that was pressed has changed it."""
        cart = dict.fromkeys([*fields.getlist("cart"), *fields.getlist("add")])
        return cls(
            customer=fields.get("open_customer", fields.get("customer", "")),
            item=fields.get("open_item", fields.get("item", "")),
            cart=[item_id for item_id in cart if item_id != fields.get("remove")],
            query=fields.get("query", ""),
        )


@dataclass(frozen=True)
class Row:
    """One item of a list, and why it is there."""

    item: Item
    reason: str
    rule: str | None = None
    """What a rule did to it, such as `pinned`."""


@dataclass(frozen=True)
class Panel:
    """One list, with the rules that acted on it."""

    name: str
    description: str
    rows: list[Row]
    left_out: list[Row]
    """The items that a rule removed, each with that rule as its reason."""
    is_asked: bool = True
    """False if the placement needs an item or a cart that was not given."""


def page_values(service: RecommendationService, form: Form | None) -> dict[str, Any]:
    """Return what the page shows. Without a form, it shows an example."""
    explorer = _Explorer(service)
    lookup, shown = explorer.lookup, form or explorer.example()
    visitor = Request(user_id=shown.customer or None, cart=shown.cart, k=LIST_LENGTH)
    found = lookup.find_items(shown.item) if shown.item else []
    item = found[0] if found else None
    history = lookup.history(explorer.completed(visitor))
    is_known = bool(history) or lookup.is_customer(clean_id(shown.customer))
    is_unknown = shown.customer and not is_known
    others = lookup.find_customers(shown.customer) if is_unknown else lookup.example_customers()
    return {
        "form": shown,
        "is_example": form is None,
        "is_known": is_known,
        "other_customers": [user_id for user_id in others if user_id != shown.customer],
        "history": history,
        "item": item,
        "other_items": found[1:],
        "cart": [lookup.item(item_id) for item_id in shown.cart],
        "cart_has_room": len(shown.cart) < MAX_CART,
        "panels": explorer.placements(visitor, item),
        "search_panels": explorer.search(shown.query) if shown.query else [],
        "reads_search": explorer.snapshot.models.default.variant == WITH_SEARCH,
        "test": service.running_test(explorer.snapshot),
    }


class _Explorer:
    """Makes all the lists of one page from the same version."""

    def __init__(self, service: RecommendationService) -> None:
        self._service, self.snapshot = service, service.current()
        picture_attribute = service.workspace.settings.service.picture_attribute
        self.lookup = Lookup(self.snapshot.models, picture_attribute)

    def example(self) -> Form:
        """Return a recent customer, with their latest item on screen."""
        for customer in self.lookup.example_customers():
            for action in self.lookup.history(Request(user_id=customer)):
                return Form(customer=customer, item=action.item.item_id)
        return Form()

    def completed(self, request: Request) -> Request:
        """Return the request with the events that were posted for its visitor."""
        return preview(self._service, self.snapshot, request).request

    def placements(self, visitor: Request, item: Item | None) -> list[Panel]:
        """Return a panel for each placement. Only one that needs the item is told of it."""
        on_item = visitor.model_copy(update={"item_id": item and item.item_id})
        panels = []
        for name, rules in self.snapshot.placements.items():
            kind = PLACEMENTS[rules.kind]
            description = kind.description if name == rules.kind else f"Your own {rules.kind} list."
            for request in (visitor, on_item):
                try:
                    kind.check(request)
                except InputError:
                    continue
                placed = request.model_copy(update={"placement": name})
                panels.append(self._panel(name, description, placed))
                break
            else:
                panels.append(Panel(name, description, [], [], is_asked=False))
        return panels

    def search(self, query: str) -> list[Panel]:
        """Return a new visitor's list with a query, and without it."""
        searched = Request(k=LIST_LENGTH, searches=[Search(query=query)])
        return [
            self._panel("With search", "Okaeri is told the query, and nothing else.", searched),
            self._panel("Without search", "Okaeri is told nothing.", Request(k=LIST_LENGTH)),
        ]

    def _panel(self, name: str, description: str, request: Request) -> Panel:
        items, left_out, _ = preview(self._service, self.snapshot, request)
        rows = [Row(self.lookup.item(one["item_id"]), one["reason"], one["rule"]) for one in items]
        removed = [Row(self.lookup.item(item_id), rule) for item_id, rule in left_out]
        return Panel(name, description, rows, removed)
