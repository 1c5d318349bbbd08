-- One row for each day and placement: its lists, and what is credited to them.
with served as (
    select timestamp::date as day, placement, count(*) as lists from lists group by all
),

clicked as (
    select day, placement, count(distinct (recommendation_id, item_id)) as clicks
    from credited
    where event in ('view', 'click')
    group by all
),

purchases as (
    select
        day,
        placement,
        coalesce(order_id, user_id || ' at ' || happened_at) as order_key,
        -- An order counts once in a placement, though lists of several days may have led to it.
        day = max(day) over (partition by placement, order_key) as counts_as_order,
        revenue
    from credited
    join sales using (event_number, user_id)
),

bought as (
    select
        day,
        placement,
        count(distinct order_key) filter (counts_as_order) as orders,
        fsum(revenue) as revenue
    from purchases
    group by all
)

select
    day,
    placement,
    lists,
    coalesce(clicks, 0) as clicks,
    coalesce(orders, 0) as orders,
    round(coalesce(revenue, 0), 6) as revenue
from served
left join clicked using (day, placement)
left join bought using (day, placement)
order by day, placement
