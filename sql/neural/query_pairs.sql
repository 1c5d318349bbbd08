-- One row per search and the same user's next, different query; the latest first. A crawler has none.
with steps as (
    select
        timestamp,
        number as query,
        lead(number) over in_time as next_query,
        lead(timestamp) over in_time as next_at
    from (select user_id, timestamp, query from searches)
    join queries using (query)
    where timestamp >= $since
    window in_time as (partition by user_id order by timestamp, number)
    qualify count(*) over (partition by user_id) <= $crawler_events
)
select query, next_query
from steps
where next_query <> query and next_at > timestamp
order by timestamp desc, query, next_query
limit $most_pairs
