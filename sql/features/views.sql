-- One row per view, by user and then in time, with its visit and dwell.
-- A visit is a run of one session_id or, without one, ends after 30 idle minutes.
with ordered as (
    select user, item, timestamp as moment, session_id, dwell_seconds
    from events
    join users using (user_id)
    join items using (item_id)
    where event = $view_event and timestamp >= $observed_from and not crawler
    order by user, moment, session_id nulls first, item, dwell_seconds
),
-- An empty `over ()` streams through the rows in the order above, without sorting them again.
marked as (
    select
        *,
        user is distinct from lag(user) over () or coalesce(
            session_id <> lag(session_id) over (),
            epoch_us(moment) - epoch_us(lag(moment) over ()) > $visit_gap
        ) as opens_visit
    from ordered
),
numbered as (
    select
        *,
        row_number() over () - 1 as position,
        sum(opens_visit::int) over (rows unbounded preceding)::bigint as visit,
        if(lead(opens_visit) over (), null, lead(moment) over ()) as left_at
    from marked
)
select
    position,
    user,
    item,
    moment,
    visit,
    session_id,
    coalesce(
        if(
            $has_dwell,
            (1000 * dwell_seconds)::bigint,
            (epoch_us(left_at) - epoch_us(moment)) // 1000
        ),
        0
    ) as dwell_ms,
    if($has_dwell, moment, left_at) as dwell_known_at
from numbered
