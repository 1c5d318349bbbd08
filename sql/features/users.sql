-- One row per user seen within the year, who ever bought, or who is in the users file.
-- Users who follow one another make a partition, of about the same number of events as any other.
with active as (
    select user_id, 1 as events
    from all_events
    where timestamp >= $observed_from or event <> 'view'
    union all
    select user_id, 0 from searches where timestamp >= $searches_from
    union all
    select user_id, 0 from user_file
),
counted as (
    select user_id, sum(events)::bigint as events from active group by user_id order by user_id
)
select
    (row_number() over () - 1)::int as user,
    user_id,
    events > $crawler_events as crawler,
    (sum(if(crawler, 0, events)) over (rows unbounded preceding) // $partition_events)::int
        as "partition"
from counted
