-- One row per order and item in it, weighted by age. Only a user's latest orders count.
with lines as (
    select user_id, basket, item_id, min(timestamp) as timestamp
    from baskets(events, $order_event, $orders_from, true)
    group by all
),
orders as (
    select basket, min(timestamp) as ordered_at
    from lines
    group by user_id, basket
    having count(*) between 2 and 500
    qualify row_number() over (partition by user_id order by ordered_at desc, basket) <= $views_a_user
),
numbered as (select *, row_number() over (order by basket) as row from orders)
select row, item, time_decay(ordered_at, $day, $half_life_days) / 1e9 as weight
from lines
join numbered using (basket)
join (select item, item_id from items) using (item_id)
order by row, item
