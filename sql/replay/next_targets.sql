-- One row per view from $day on, but for reloads and all but one view of an instant.
with steps as (
    select
        *,
        lag(item_id) over in_time as on_screen,
        lag(timestamp) over in_time as previous_at,
        row_number() over in_time - 1 as views_before
    from replayed_events
    where event = $view_event and sampled
    -- With the item alone in the hash, a few items would be the target of every order they are in.
    window in_time as (partition by user_id order by timestamp, md5(user_id || timestamp || item_id))
)
select
    user_id || '/' || views_before as request_id,
    user_id,
    timestamp,
    if(on_screen is null, [], [on_screen]) as context,
    item_id,
    event
from steps
where timestamp >= $day
    and (on_screen is null or (on_screen <> item_id and previous_at < timestamp))
