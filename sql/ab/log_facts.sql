-- One row: what the event log holds, over all its days and from $start to $end.
with events as (
    select *, timestamp >= $start::date and timestamp < $end as in_period
    from our_files($events)
)

select
    min(timestamp)::date as first_day,
    max(timestamp)::date as last_day,
    count(distinct timestamp::date) filter (in_period) as days_seen,
    count(*) filter (event = 'conversion') > 0 as has_conversions,
    count(*) filter (event = 'click' and in_period) > 0 as has_clicks,
    count(*) filter (timestamp::time > time '00:00' and in_period) = 0 as dates_only
from events
