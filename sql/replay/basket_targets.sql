-- One row per cart and item that completes it. An order gives carts of one, two and three items.
with lines as (
    select
        basket || '/' || size as request_id,
        user_id,
        item_id,
        min(min(timestamp)) over (partition by request_id) as ordered_at,
        row_number() over (partition by request_id order by md5(request_id || item_id)) <= size
            as in_cart
    from baskets(replayed_events, $order_event, $day, true), range(1, 4) as sizes(size)
    group by request_id, size, user_id, item_id
),
carts as (
    select request_id, list(item_id order by item_id) as context
    from lines
    where in_cart
    group by request_id
)
select request_id, user_id, ordered_at as timestamp, context, item_id, $order_event as event
from lines
join carts using (request_id)
where not in_cart
