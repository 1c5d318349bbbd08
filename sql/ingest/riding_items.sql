-- One row for each item that comes with others in most orders: of all buyers, or of its own, as
-- postage does for buyers abroad. Without order ids, a visit stands in. A sample is enough to tell.
with lines as (
    select distinct user_id, coalesce(order_id, session_id) as order_id, item_id
    from (
        from events
        where coalesce(order_id, session_id) is not null and item_id is not null
            and (event = 'conversion' or not $has_purchases)
            and timestamp > (select max(timestamp) from events) - interval 180 days
        order by user_id, timestamp
        limit 300000
    )
),

buyers as (
    select user_id, count(distinct order_id) as orders from lines group by user_id
),

by_buyer as (
    select item_id, user_id, count(*) as with_item, count(*) filter (size > 1) as with_others
    from (select *, count(*) over (partition by user_id, order_id) as size from lines)
    group by item_id, user_id
),

by_item as (
    select
        item_id,
        sum(with_item) as with_item,
        sum(with_others) as with_others,
        count(*) filter (orders > 1) as repeat_buyers,
        median((with_item - 1) / nullif(orders - 1, 0)) as share_of_other_orders
    from by_buyer
    join buyers using (user_id)
    group by item_id
)

select item_id, title
from by_item
left join items using (item_id)
where with_item >= 10 and with_others > 0.8 * with_item and (
    with_item > (select sum(orders) from buyers) / 2
    or share_of_other_orders > 0.8
    and repeat_buyers >= greatest(5, (select count(*) filter (orders > 1) from buyers) / 50)
)
order by with_item desc, item_id
limit 3
