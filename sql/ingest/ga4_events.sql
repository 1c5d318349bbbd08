-- One row for each item of each event in a Google Analytics 4 export, or for an event with none.
-- Going through JSON gives Parquet and JSON exports, of any year's schema, the same few fields.
with with_kinds as (
    select
        *,
        -- These two name no item in GA4; a `click` there is on a link to another site.
        if(event_name in ('page_view', 'click'), 'GA4 ' || event_name, event_name) as event,
        coalesce(getvariable('event_names')[name_key(event)], 'ignore') as kind
    from ga4
),

with_items as (
    select
        user_id,
        user_pseudo_id,
        event,
        kind,
        -- The events of one batch share a time, so their order is added as microseconds.
        try_cast(event_timestamp as bigint) + coalesce(try_cast(batch_event_index as bigint), 0)
            as timestamp,
        if(kind != 'ignore', ga4_parameter(event_params, 'ga_session_id'), null) as session_id,
        if(kind != 'ignore', ga4_parameter(event_params, 'recommendation_id'), null)
            as recommendation_id,
        if(kind in ('conversion', 'return'), coalesce(
            as_text(ecommerce::json ->> 'transaction_id'),
            ga4_parameter(event_params, 'transaction_id')
        ), null) as order_id,
        if(kind != 'ignore', from_json(items::json, '[{
            "item_id": "varchar", "item_name": "varchar", "item_variant": "varchar",
            "quantity": "varchar", "price": "varchar"
        }]'), null) as listed
    from with_kinds
),

lines as (
    select
        *,
        unnest(if(len(listed) > 0, listed, [null])) as item,
        generate_subscripts(listed, 1) as line
    from with_items
)

select
    user_id,
    user_pseudo_id,
    item.item_id,
    item.item_name,
    item.item_variant,
    timestamp,
    event,
    session_id,
    order_id,
    item.quantity,
    item.price,
    recommendation_id,
    -- An export may hold the very same purchase twice.
    if(order_id is not null, concat(timestamp, '-', line), null) as event_id
from lines
