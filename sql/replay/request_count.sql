-- One row: roughly how many requests a replay would make of the days from $since on.
with user_days as (
    select if(min(timestamp) = max(timestamp), 1, least(count(*), $requests_a_user)) as requests
    from events
    where timestamp >= $since
    group by timestamp::date, user_id
)
select coalesce(sum(requests), 0)::bigint as requests from user_days
