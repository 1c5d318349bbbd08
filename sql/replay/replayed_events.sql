-- Every view and purchase of a sample of the users who were active from $day on.
with active as (
    select distinct user_id from events where timestamp >= $day
),
chosen as (
    select user_id
    from events
    semi join active using (user_id)
    group by user_id
    having count(*) <= $crawler_events and (min(timestamp) < $day or not $returning_only)
    order by md5(user_id)
    limit $most_requests
)
select user_id, item_id, timestamp, event
from events
semi join chosen using (user_id)
