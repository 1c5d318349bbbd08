-- One row per day with events or searches: how much it holds, and a checksum in any row order.
with user_days as (
    select
        timestamp::date as day,
        count(*) filter (event = 'view') as views,
        count(*) filter (event = 'conversion') as conversions,
        -- Roughly how many requests a replay would make of this user's day.
        if(min(timestamp) = max(timestamp), 1, least(count(*), $requests_a_user)) as requests,
        sum(hash(events)) as checksum
    from events
    group by day, user_id
),
event_days as (
    select
        day,
        sum(columns('^(views|conversions|requests)$'))::bigint,
        sum(checksum)::text as event_checksum
    from user_days
    group by day
),
first_days as (
    select day, count(*) as new_items
    from (select min(timestamp)::date as day from events group by item_id)
    group by day
),
search_days as (
    select
        timestamp::date as day,
        count(*) filter (query <> '') as searches,
        sum(hash(searches))::text as search_checksum
    from searches
    group by day
),
-- Links, and purchases on ignored days, reach a version although nothing is learned from them.
other_days as (
    select timestamp::date as day, sum(checksum)::text as other_checksum
    from (
        select timestamp, hash(links) as checksum from links
        union all
        select timestamp, hash(ignored_events) from ignored_events
    )
    group by day
)
select
    day,
    coalesce(columns('^(views|conversions|requests|new_items|searches)$'), 0),
    columns('_checksum$')
from event_days
full join first_days using (day)
full join search_days using (day)
full join other_days using (day)
order by day
