-- One row per request, with what its user did from $day until strictly before it. A cookie and a
-- login that are linked in the held-out days are one user from that time on.
with asked as (
    select distinct request_id, user_id, timestamp, context, views_before from targets
),
periods as (from link_periods(links) where since >= $day),
identified as (
    select asked.* replace (coalesce(periods.user_id, asked.user_id) as user_id)
    from asked
    left join periods
        on asked.user_id = anonymous_id and since < timestamp and timestamp <= coalesce(until, timestamp)
),
cookies as (
    select request_id, anonymous_id, timestamp, since
    from identified
    join periods using (user_id)
    where since < timestamp and timestamp <= coalesce(until, timestamp)
),
ids as (
    select request_id, user_id, timestamp as asked_at from identified where $with_history
    union all
    select request_id, anonymous_id, timestamp from cookies where $with_history
),
done as (
    select
        request_id,
        max(struct_pack(timestamp, item_id, event, session_id, dwell_seconds, quantity), $longest_list)
            as events
    from ids
    join replayed_events using (user_id)
    where timestamp >= $day and timestamp < asked_at
    group by request_id
),
searched as (
    select
        request_id,
        max(struct_pack(*columns(past.* exclude (user_id, anonymous_id, event_id))), $most_searches) as searches
    from ids
    join searches as past using (user_id)
    where past.timestamp >= $day and past.timestamp < ids.asked_at
    group by request_id
)
select identified.*, anonymous_id, coalesce(events, []) as events, coalesce(searches, []) as searches
from identified
left join (select request_id, arg_max(anonymous_id, (since, anonymous_id)) as anonymous_id from cookies group by all)
    using (request_id)
left join done using (request_id)
left join searched using (request_id)
order by request_id
