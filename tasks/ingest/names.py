"""The usual names of columns and of events."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

REQUIRED = {
    "events": ("user_id", "item_id", "timestamp"),
    "searches": ("user_id", "timestamp", "query"),
    "items": ("item_id",),
    "users": ("user_id",),
    "counts": ("frequency", "recency", "samples", "revisits"),
}
OPTIONAL = {
    "events": (
        "anonymous_id",
        "event",
        "session_id",
        "dwell_seconds",
        "page",
        "event_id",
        "order_id",
        "quantity",
        "price",
        "line_total",
        "recommendation_id",
    ),
    "searches": ("anonymous_id", "event_id"),
    "items": ("title", "listed_from", "listed_until"),
    "users": (),
    "counts": (),
}

# Our own name wins over all others. Names after a bar count only when none before it is there.
_COLUMNS = {
    "user_id": """customer_id visitor_id member_id client_id user_pseudo_id cookie_id
        distinct_id account_id buyer_id shopper_id cust_id uid user_key user_no customer_no
        customer_number customer_code member_no ユーザーID ユーザID 顧客ID 会員ID 会員番号 顧客番号
        顧客コード 利用者ID | user customer visitor member ユーザー ユーザ | user_name""",
    "item_id": """product_id sku stock_code article_id listing_id content_id movie_id book_id
        video_id track_id property_id asin isbn item_code product_code item_no product_no
        item_number product_number item_sku product_sku sku_id goods_id iid 商品ID 商品コード
        商品番号 アイテムID 物件ID 品番 | item product article 商品""",
    "timestamp": """event_time event_timestamp event_datetime datetime invoice_date ts time_stamp
        occurred_at viewed_at searched_at search_time view_time click_time order_time ordered_at
        purchased_at unix_time order_purchase_timestamp 日時 タイムスタンプ 閲覧日時 注文日時
        購入日時 検索日時 アクセス日時 | created_at time date event_date order_date purchase_date
        transaction_date view_date search_date t_dat day dt 日付 時刻 注文日 購入日 年月日""",
    "event": """event_type event_name event_kind action action_type behavior behavior_type
        interaction interaction_type イベント イベント名 イベント種別 行動 アクション
        | type activity""",
    "session_id": "visit_id user_session ga_session_id セッションID | session visit",
    "dwell_seconds": "dwell dwell_time dwell_sec duration_seconds time_on_page 滞在時間 滞在秒数",
    "page": "page_type ページ種別",
    "event_id": "event_uuid insert_id message_id search_id イベントID",
    "query": """search_query search_term search_terms search_keyword search_text query_text keyword
        keywords 検索語 検索ワード 検索キーワード 検索クエリ クエリ キーワード | search term q""",
    "title": """item_name product_name item_title product_title movie_title book_title 商品名
        タイトル 物件名 書名 | name 名前 名称 | description""",
    "listed_from": "available_from listed_at 掲載開始 掲載開始日 掲載開始日時 販売開始日",
    "listed_until": """available_until available_to listed_to delisted_at 掲載終了 掲載終了日
        掲載終了日時 販売終了日""",
    "frequency": "freq 頻度",
    "recency": "最新度",
}


def untyped(name: str) -> str:
    """Without RecBole's suffix, as in `user_id:token`."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip())


@lru_cache(4096)
def fold(name: str) -> str:
    """`Customer ID` and `customer_id` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", untyped(name)).lower())


def candidates(kind: str, ours: str, columns: Iterable[str]) -> list[str]:
    """The columns that fit our column `ours` best."""
    tiers = [ours, *_COLUMNS.get(ours, "").split("|")]
    if kind in ("items", "users") and ours in REQUIRED[kind]:
        tiers.append("id")
    folded = {column: fold(column) for column in columns}
    for tier in tiers:
        names = {fold(name) for name in tier.split()}
        if found := [column for column, name in folded.items() if name in names]:
            return found
    return []
