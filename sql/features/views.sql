-- One row per view, by user and then in time, with its visit and dwell.
-- A visit is a run of one session or, without one, ends after 30 idle minutes.
with ordered as (from numbered_views order by user, timestamp, session, item, stated_dwell_ms),
-- An empty `over ()` streams through the rows in the order above, without sorting them again.
marked as (
    select
        *,
        user is distinct from lag(user) over () or if(
            session <> 0 and lag(session) over () <> 0,
            session <> lag(session) over (),
            epoch_us(timestamp) - epoch_us(lag(timestamp) over ()) > $visit_gap
        ) as opens_visit
    from ordered
),
numbered as (
    select
        *,
        count(nullif(opens_visit, false)) over (rows unbounded preceding) as visit,
        if(lead(opens_visit) over (), null, lead(timestamp) over ()) as left_at
    from marked
)
select
    user,
    item,
    timestamp,
    visit,
    session,
    coalesce(if($has_dwell, stated_dwell_ms, (epoch_us(left_at) - epoch_us(timestamp)) // 1000), 0)
        as dwell_ms,
    if($has_dwell, timestamp, left_at) as dwell_known_at
from numbered
