-- One row per returning user and item that they chose from $day on.
select
    user_id as request_id,
    user_id,
    $day::timestamp as timestamp,
    []::text[] as context,
    item_id,
    arg_max(event, (timestamp >= $day, weight, event)) as event
from replayed_events
where is_returning and weight > 0
group by user_id, item_id
having max(timestamp) >= $day
