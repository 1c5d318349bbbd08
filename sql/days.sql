-- One row per day with events or searches: how much it holds, and a checksum in any row order.
with event_days as (
    select
        timestamp::date as day,
        count(nullif(event = 'view', false)) as views,
        count(nullif(event = 'conversion', false)) as conversions,
        sum(hash(events))::text as event_checksum
    from events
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
    coalesce(columns('^(views|conversions|new_items|searches)$'), 0),
    columns('_checksum$')
from event_days
full join first_days using (day)
full join search_days using (day)
full join other_days using (day)
order by day
