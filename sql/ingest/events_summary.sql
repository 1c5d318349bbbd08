-- One row: the size of the events, and how well the other files' ids match theirs.
with by_item as (
    select
        item_id,
        count(*) as n,
        count_if(event = 'view') as views,
        count_if(event = 'conversion') as conversions
    from events
    group by item_id
),

by_user as (
    select user_id, count(*) as n from events group by user_id
),

item_side as (
    select
        sum(n)::bigint as rows,
        count(*) as items,
        (select min(timestamp)::varchar from events) as first,
        (select max(timestamp)::varchar from events) as last,
        sum(views)::bigint as views,
        sum(conversions)::bigint as conversions,
        count_if(item_id in (from item_ids))::bigint as items_matched,
        sum(if(item_id in (from item_ids), 0, n))::bigint as absent_from_items,
        sum(if(views > 0, conversions, 0))::bigint as conversions_of_viewed
    from by_item
),

user_side as (
    select
        count(*) as users,
        max(n) as busiest_user,
        count_if(user_id in (from user_ids))::bigint as users_matched,
        count_if(user_id in (from searcher_ids))::bigint as searches_matched,
        max(case when n >= 10 then if(lower(user_id) in $guests, user_id, null) end) as guest
    from by_user
)

from item_side, user_side
