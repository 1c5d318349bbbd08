-- One row per user seen within the year, who ever bought, or who is in the users file.
with active as (
    select user_id, count(*) as events
    from events
    where timestamp >= $observed_from or event = 'conversion'
    group by user_id
    union all
    select distinct user_id, 0 from searches where timestamp >= $searches_from
    union all
    select user_id, 0 from user_file
)
select
    (row_number() over (order by user_id) - 1)::int as user,
    user_id,
    sum(events) > $crawler_events as crawler
from active
group by user_id
