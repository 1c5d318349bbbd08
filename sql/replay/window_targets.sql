-- One row per returning user and item that they touched from $day on.
with histories as (
    select user_id, count(*) filter (timestamp < $day and event = $view_event) as views_before
    from replayed_events
    group by user_id
)
select
    user_id as request_id,
    user_id,
    $day::timestamp as timestamp,
    null::text as on_screen,
    views_before,
    item_id,
    bool_or(timestamp < $day and event = $view_event) as seen,
    bool_or(timestamp >= $day and event = 'conversion') as bought
from replayed_events
join histories using (user_id)
group by user_id, views_before, item_id
having max(timestamp) >= $day
