-- One row per user and item that they bought both before $day and from then on.
select
    user_id as request_id,
    user_id,
    $day::timestamp as timestamp,
    []::text[] as context,
    item_id,
    arg_max(event, (timestamp >= $day, weight, event)) as event
from replayed_events
where event = 'conversion'
group by user_id, item_id
having min(timestamp) < $day and max(timestamp) >= $day
