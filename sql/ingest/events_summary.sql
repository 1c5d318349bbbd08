-- One row: the size of the events, and how well the other files' ids match theirs.
with by_item_and_kind as (
    select item_id, event, count(*) as n, fsum(price * coalesce(quantity, 1)) as amount
    from events
    group by item_id, event
),

by_kind as (
    select event, sum(n)::bigint as n, fsum(amount) as amount from by_item_and_kind group by event
),

by_item as (
    select
        item_id,
        sum(n) as n,
        bool_or(event = 'view') as is_viewed,
        sum(if(event = 'conversion', n, 0)) as conversions
    from by_item_and_kind
    where item_id is not null
    group by item_id
),

logins as (
    select anonymous_id, min(user_id) as login from links group by anonymous_id having count(*) = 1
),

by_user as (
    select user_id, n, login
    from (select user_id, count(*) as n from events group by user_id)
    left join logins on user_id = anonymous_id
),

kind_side as (
    select
        coalesce(sum(n), 0)::bigint as rows,
        (select min(timestamp)::varchar from events) as first,
        (select max(timestamp)::varchar from events) as last,
        map(list(event), list(n)) as kinds,
        round(fsum(case event when 'conversion' then amount when 'return' then -amount end), 2)
            as revenue
    from by_kind
),

item_side as (
    select
        count(*) as items,
        count(*) filter (item_id in (select item_id from items)) as items_matched,
        sum(if(item_id in (select item_id from items), 0, n))::bigint as absent_from_items,
        coalesce(sum(conversions), 0)::bigint as conversions_of_items,
        coalesce(sum(if(is_viewed, conversions, 0)), 0)::bigint as conversions_of_viewed
    from by_item
),

-- A login may have no event of its own, and is then counted through its cookies.
unseen_logins as (
    select distinct login from by_user where login is not null and login not in (
        select user_id from by_user where login is null and exists (from logins)
    )
),

user_side as (
    select
        count(*) filter (login is null) + (select count(*) from unseen_logins) as users,
        max(n) as busiest_user,
        count(*) filter (user_id in (select user_id from users)) as users_matched,
        count(*) filter (user_id in (select user_id from searches)) as searches_matched,
        max(case when n >= 10 then if(lower(user_id) in $guests, user_id, null) end) as guest
    from by_user
)

from kind_side, item_side, user_side
