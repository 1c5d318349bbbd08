-- One row per day with events or searches: how much it holds, and a checksum in any row order.
with event_days as (
    select
        timestamp::date as day,
        count(*) filter (event = 'view') as views,
        count(*) filter (event = 'conversion') as conversions,
        approx_count_distinct(hash(user_id, timestamp)) as instants,
        sum(hash(events))::text as event_checksum
    from events
    group by day
),
search_days as (
    select
        timestamp::date as day,
        count(*) filter (query <> '') as searches,
        sum(hash(searches))::text as search_checksum
    from searches
    group by day
)
select
    day,
    coalesce(columns('^(views|conversions|instants|searches)$'), 0),
    event_checksum,
    search_checksum
from event_days
full join search_days using (day)
order by day
