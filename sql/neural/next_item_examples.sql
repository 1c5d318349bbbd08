-- One row per view to predict, oldest first. Its history is the views at positions from
-- history_start up to history_end: those strictly earlier, so one instant's views share it.
with placed as (select row_number() over () - 1 as position, user, item, timestamp from views),
firsts as (select user, min(position) as history_start, max(position) as last_position from placed group by user),
instants as (
    select user, timestamp, min(position) as history_end
    from placed
    where timestamp >= $targets_from
    group by user, timestamp
),
latest as (
    select distinct target.user, target.timestamp, target.item, history_start, history_end
    from placed as target
    join instants using (user, timestamp)
    join firsts using (user)
    left join placed as on_screen
        on on_screen.position = history_end - 1 and on_screen.user = target.user
    where target.item is distinct from on_screen.item
        and target.position > last_position - $views_a_user
    order by target.timestamp desc, target.user, target.item
    limit $most_examples
)
from latest order by timestamp, user, item
