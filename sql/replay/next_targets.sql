-- One row per view from $day on, but for reloads and all but the first view of an instant.
with steps as (
    select
        *,
        lag(item_id) over in_time as on_screen,
        lag(timestamp) over in_time as previous_at,
        row_number() over in_time - 1 as views_before,
        timestamp > min(timestamp) over (partition by user_id, item_id) as seen
    from replayed_events
    where event = $view_event
    window in_time as (partition by user_id order by timestamp, md5(item_id))
)
select
    user_id || '/' || views_before as request_id,
    user_id, timestamp, on_screen, views_before, item_id, seen, false as bought
from steps
where timestamp >= $day
    and (on_screen is null or (on_screen <> item_id and previous_at < timestamp))
order by md5(request_id)
limit $most_requests
