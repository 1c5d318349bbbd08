-- One row per returning user and item that they chose from $day on. Unless they are null,
-- $only_event names the one event that counts, and $also_before says whether they chose it earlier.
select
    user_id as request_id,
    user_id,
    $day::timestamp as timestamp,
    []::text[] as context,
    item_id,
    arg_max(event, (timestamp >= $day, weight, event)) as event
from replayed_events
where is_returning and weight > 0 and coalesce(event = $only_event, true)
group by user_id, item_id
having max(timestamp) >= $day and coalesce((min(timestamp) < $day) = $also_before, true)
