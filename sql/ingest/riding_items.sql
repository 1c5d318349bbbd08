-- One row for each item that those who bought it once have in most of their other orders.
-- Where the log has no order ids, a visit stands in. The last 180 days are enough to tell.
with lines as (
    select distinct user_id, coalesce(order_id, session_id) as order_id, item_id
    from (
        from events
        where coalesce(order_id, session_id) is not null and item_id is not null
            and (event = 'conversion' or not $has_purchases)
            and timestamp > (select max(timestamp) from events) - interval 180 days
        order by user_id, timestamp
        limit 500000
    )
),

buyers as (
    select user_id, count(distinct order_id) as orders from lines group by user_id
),

by_item as (
    select
        item_id,
        count(*) filter (orders > 1) as repeat_buyers,
        sum(with_item - 1) / sum(orders - 1) as share
    from (select item_id, user_id, count(*) as with_item from lines group by all)
    join buyers using (user_id)
    group by item_id
),

-- An item that is bought alone is a staple, and rides along with nothing.
accompanied as (
    select item_id, avg((size > 1)::int) as share
    from (select item_id, count(*) over (partition by user_id, order_id) as size from lines)
    group by item_id
)

select item_id, title, by_item.share
from by_item
join accompanied using (item_id)
left join items using (item_id)
where by_item.share > 0.6 and accompanied.share > 0.8
    and repeat_buyers >= greatest(5, (select count(*) filter (orders > 1) from buyers) / 50)
order by repeat_buyers desc, item_id
limit 3
