"""What platforms call their columns. This file is data: no other file knows a platform's names."""

from dataclasses import dataclass, field

REQUIRED = {
    "events": ("user_id", "item_id", "timestamp"),
    "searches": ("user_id", "timestamp", "query"),
    "items": ("item_id",),
    "users": ("user_id",),
    "item_map": ("mapped_id", "item_id"),
    "counts": ("frequency", "recency", "samples", "revisits"),
}
OPTIONAL = {
    "events": (
        *("anonymous_id", "event", "session_id", "dwell_seconds", "page", "event_id"),
        *("order_id", "order_status", "quantity", "price", "line_total", "recommendation_id"),
    ),
    "searches": ("anonymous_id", "event_id"),
    "items": ("title", "listed_from", "listed_until"),
    "users": (),
    "item_map": (),
    "counts": (),
}

ORDER_TIMES = """invoice_date order_time ordered_at purchased_at order_purchase_timestamp 注文日時
    購入日時 order_date purchase_date transaction_date 注文日 購入日"""
"""A file whose time has one of these names holds purchases."""

CANCELLED = """cancelled canceled failed voided void declined expired wc_cancelled wc_failed
    checkout_draft wc_checkout_draft trash キャンセル キャンセル済み 取消 注文取消し"""
"""An order with one of these as its status was never a purchase."""

# Our own name wins over all others. Names after a bar count only when none before it is there.
# Two columns with names between the same bars are ambiguous, and the user must choose.
USUAL_NAMES = {
    "user_id": """customer_id member_id account_id buyer_id shopper_id cust_id uid user_key user_no
        customer_no customer_number customer_code member_no login_id customer_user ユーザーID
        ユーザID 顧客ID 会員ID 会員番号 顧客番号 顧客コード 利用者ID | visitor_id client_id
        distinct_id | user customer visitor member ユーザー ユーザ | user_name | email
        | customer_email | billing_email email_billing buyer_email user_email メールアドレス""",
    "anonymous_id": """user_pseudo_id | cookie_id | domain_userid | idvisitor | visitor_id
        | full_visitor_id | client_id | device_id | anon_id | guest_id | distinct_id""",
    "item_id": """product_id sku stock_code article_id listing_id content_id movie_id book_id
        video_id track_id property_id asin isbn item_code product_code item_no product_no
        item_number product_number item_sku product_sku sku_id goods_id iid 商品ID 商品コード
        商品番号 アイテムID 物件ID 品番 | item product article 商品 | lineitem_sku variant_sku
        product_code_sku ti_sku idaction_sku product_variation_sku seller_sku | variant_id""",
    "timestamp": """event_time event_timestamp event_datetime datetime invoice_date ts time_stamp
        occurred_at viewed_at searched_at search_time view_time click_time order_time ordered_at
        purchased_at unix_time order_purchase_timestamp 日時 タイムスタンプ 閲覧日時 注文日時
        購入日時 検索日時 アクセス日時 | created_at time date event_date order_date purchase_date
        transaction_date view_date search_date t_dat day dt 日付 時刻 注文日 購入日 年月日
        | derived_tstamp | collector_tstamp | server_time | client_event_time | date_created_gmt
        | date_created | order_created_at | sale_date | logged_at | added_at | received_at""",
    "event": """event_type event_name event_kind action action_type behavior behavior_type
        interaction interaction_type feedback_type イベント イベント名 イベント種別 行動 アクション
        | type activity | se_action | event_action""",
    "session_id": """visit_id user_session ga_session_id セッションID | session visit
        | domain_sessionid | idvisit""",
    "dwell_seconds": "dwell dwell_time dwell_sec duration_seconds time_on_page 滞在時間 滞在秒数",
    "page": "page_type ページ種別",
    "event_id": "event_uuid insert_id イベントID",
    "order_id": """order_number | order_no | invoice_no | invoice_id | invoice_number | invoice
        | transaction_id | increment_id | receipt_id | amazon_order_id | ti_orderid | idorder
        | 注文番号 | 注文ID | 受注番号 | 伝票番号""",
    "order_status": "注文ステータス 注文状況 | financial_status | post_status | payment_status",
    "quantity": """qty | lineitem_quantity | qty_ordered | quantity_ordered | quantity_purchased
        | product_qty | product_quantity | item_quantity | ti_quantity | quantity_refund | 数量
        | 個数""",
    "price": """unit_price | lineitem_price | product_unit_price | item_price | product_price
        | item_cost | ti_price | price_ex_tax | 単価 | 商品単価 | 価格""",
    "line_total": """row_total | line_amount | item_total | item_revenue | product_net_revenue
        | product_total_price | sales_value""",
    "query": """search_query search_term search_terms search_keyword search_text query_text keyword
        keywords 検索語 検索ワード 検索キーワード 検索クエリ クエリ キーワード | search term q""",
    "title": """item_name product_name item_title product_title movie_title book_title 商品名
        タイトル 物件名 書名 | name 名前 名称 | post_title | description""",
    "listed_from": "available_from listed_at 掲載開始 掲載開始日 掲載開始日時 販売開始日",
    "listed_until": """available_until available_to listed_to delisted_at 掲載終了 掲載終了日
        掲載終了日時 販売終了日""",
    "frequency": "freq 頻度",
    "recency": "最新度",
}
LAST_NAMES = {
    ("searches", "event_id"): "search_id",
    ("items", "item_id"): "id | entity_id | handle",
    ("item_map", "item_id"): "id | entity_id | handle",
    ("users", "user_id"): "id | entity_id | user_pseudo_id anonymous_id cookie_id",
}
"""Names that count last, and in one kind of source alone."""


@dataclass(frozen=True)
class Layout:
    """An export in which a name means something unusual. It is known by columns that it has."""

    signs: str
    columns: dict[str, str] = field(default_factory=dict)
    timezone: str | None = None
    """The zone of its times, where they name none."""


LAYOUTS = (
    # Shopify's orders, as CSV and as JSON. The second is also WooCommerce's.
    Layout("lineitem_quantity", {"order_id": "name", "anonymous_id": ""}),
    Layout("line_items", {"order_id": "id", "anonymous_id": ""}),
    # A bare `status` is an order's only beside one of these.
    *(
        Layout(sign, {"order_status": "status"})
        for sign in ("order_id", "order_number", "order_no", "line_items", "qty_ordered")
    ),
    # In Magento's order lines, `item_id` numbers the lines.
    Layout("qty_ordered sku", {"item_id": "sku"}),
    # In Amazon's order report, `item-price` is for the whole line.
    Layout("quantity_purchased item_price", {"line_total": "item_price", "price": ""}),
    # Segment and RudderStack. Elsewhere, `message_id` may be the e-mail that led to a visit.
    Layout("anonymous_id message_id", {"event_id": "message_id"}),
    Layout("domain_userid", timezone="UTC"),  # Snowplow
    Layout("amplitude_id", timezone="UTC"),
    Layout("idvisitor server_time", timezone="UTC"),  # Matomo
)

GA4_SIGNS = {"event_name", "event_timestamp", "event_params"}
GA4_FIELDS = ("user_id", "user_pseudo_id", "items", "ecommerce", "batch_event_index")
"""BigQuery leaves a field out of JSON where it is empty, so a file may lack these."""

LINE_LISTS = "items products line_items lines order_lines item_details action_details contents"
"""Nested lists that hold one object for each item of an event."""

PRODUCT_KEYS = "handle url_handle product_handle item_group_id"
"""Columns that the rows of one product share. Its first row has the title."""
PARENT_KEYS = "parent parent_id parent_sku post_parent"
"""Columns in which a variant names its product's row."""
ROW_TYPES = "item item_type row_type"
VARIANT_ROWS = ["variant", "sku"]
"""A row that has one of these in a column of `ROW_TYPES` belongs to the product above it."""

LIST_NAMES = (
    r"(categories|tags|genres|labels|keywords|collections|colou?rs|sizes|materials|topics|authors"
    r"|features|amenities|values|ids|skus|タグ)$"
)
"""Attributes in which a comma separates values."""
PROSE_NAMES = r"description|body|summary|comment|text|title|name|address|url|link|src|説明"
"""Attributes in which nothing does."""

CURRENCIES = """USD EUR GBP JPY CNY KRW INR CAD AUD NZD CHF SEK NOK DKK PLN CZK HUF RON BGN TRY RUB
    UAH BRL MXN ARS CLP COP PEN ZAR AED SAR ILS EGP NGN KES SGD HKD TWD THB MYR IDR PHP VND PKR"""
