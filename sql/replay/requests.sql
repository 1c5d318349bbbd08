-- One row per request, with what its user did from $day until strictly before it.
with asked as (
    select distinct request_id, user_id, timestamp, on_screen, views_before from targets
),
viewed as (
    select
        request_id,
        max({'timestamp': past.timestamp, 'item_id': item_id}, $longest_list) as events
    from asked
    join replayed_events as past using (user_id)
    where past.event = $view_event and past.timestamp >= $day and past.timestamp < asked.timestamp
    group by request_id
),
searched as (
    select
        request_id,
        max(struct_pack(*columns(past.* exclude (user_id))), $longest_list) as searches
    from asked
    join searches as past using (user_id)
    where past.timestamp >= $day and past.timestamp < asked.timestamp
    group by request_id
)
select asked.*, coalesce(events, []) as events, coalesce(searches, []) as searches
from asked
left join viewed using (request_id)
left join searched using (request_id)
order by request_id
