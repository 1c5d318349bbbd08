-- The latest events and searches of all users from $day on, in the order that they would be posted.
with posted as (
    select timestamp, user_id, event as kind, item_id, null as query from events
    union all
    select timestamp, user_id, $search_kind, null, query from searches
),
latest as (from posted where timestamp >= $day order by all desc limit $most_rows)
select * replace (epoch_us(timestamp) as timestamp) from latest order by all
