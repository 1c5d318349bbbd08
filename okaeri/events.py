"""The kinds of event. Files, posts, requests and the ranker all take them from here."""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class EventKind:
    name: str
    usual_names: str
    """What platforms call it, separated by spaces."""
    label_weight: float = 0
    """How much a hit of this kind counts when the ranker learns. 0 if it is no hit."""
    learned_from: bool = True
    """Whether the models see it. The other kinds count in reports alone."""


VIEW = EventKind(
    "view",
    """view_item views viewed page_view item_view product_view view_product detail product_viewed
    item_viewed viewed_product detail_page_view view_content pv read product_detail
    product_details_viewed detail_view view_detail 閲覧""",
    label_weight=1,
)
WISHLIST = EventKind(
    "wishlist",
    """add_to_wishlist added_to_wishlist product_added_to_wishlist wishlist_add add_wishlist wish
    favorite favourite fav add_to_favorites add_to_favourites like star bookmark お気に入り""",
    label_weight=1,
)
CART = EventKind(
    "cart",
    """add_to_cart added_to_cart add_cart cart_add product_added product_added_to_cart
    item_added_to_cart add_to_basket added_to_basket add_to_bag basket カート カート追加""",
    label_weight=1,
)
CONVERSION = EventKind(
    "conversion",
    """purchase purchases purchased transaction buy bought order orders ordered order_completed
    placed_order purchase_complete purchase_completed completed_order order_placed ordered_product
    product_purchased item_purchased checkout_completed transaction_item ecommerce_order
    ecommerce_purchase sale cv 購入 注文 コンバージョン""",
    label_weight=3,
)
RETURN = EventKind(
    "return",
    """returns returned refund refunds refunded order_refunded refunded_order product_returned
    order_cancelled cancelled_order 返品""",
)
CLICK = EventKind(
    "click",
    "clicks clicked select_item product_click product_clicked クリック",
    learned_from=False,
)

KINDS = {kind.name: kind for kind in (VIEW, WISHLIST, CART, CONVERSION, RETURN, CLICK)}
EVENT_NAMES = {
    name: kind.name for kind in KINDS.values() for name in (kind.name, *kind.usual_names.split())
}


def normalise_name(name: str) -> str:
    """The name without case, spaces or punctuation, so that `Add To Cart` is `add_to_cart`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


_BY_NORMAL_NAME = {normalise_name(name): kind for name, kind in EVENT_NAMES.items()}


def kind_named(name: str) -> str | None:
    """The kind that a usual name stands for, or None."""
    return _BY_NORMAL_NAME.get(normalise_name(name))
