-- One row per view to predict, oldest first. Its history is the views at positions from
-- history_start up to history_end: those strictly earlier, so one instant's views share it.
with placed as (select row_number() over () - 1 as position, user, item, moment from views),
firsts as (select user, min(position) as history_start from placed group by user),
instants as (
    select user, moment, min(position) as history_end
    from placed
    where moment >= $targets_from
    group by user, moment
),
latest as (
    select distinct target.user, target.moment, target.item, history_start, history_end
    from placed as target
    join instants using (user, moment)
    join firsts using (user)
    left join placed as on_screen
        on on_screen.position = history_end - 1 and on_screen.user = target.user
    where target.item is distinct from on_screen.item
    order by target.moment desc, target.user, target.item
    limit $most_examples
)
from latest order by moment, user, item
