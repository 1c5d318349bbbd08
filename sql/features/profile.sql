-- One row per user and item viewed before $day, by user and then the last viewed first.
-- It has three measures of interest, and three of forgetting.
with pairs as (
    select
        user,
        item,
        count(*)::int as views,
        count(distinct visit)::int as sessions,
        coalesce(sum(dwell_ms) filter (dwell_known_at < $day), 0)::bigint as dwell,
        (sum(time_decay(timestamp, $day, $decay_half_life_days)) / 1e9)::float as decayed_views,
        min(timestamp) as first_at,
        max(timestamp) as last_at,
        max(visit) as last_visit
    from views
    where timestamp < $day
    group by user, item
),
latest as (select user, max(last_visit) as latest_visit from pairs group by user),
ordered as (from pairs join latest using (user) order by user, last_at desc, item),
-- `view_order` is a dense rank. Counted as the rows stream by, it needs no sort of its own.
marked as (
    select
        *,
        user is distinct from lag(user) over () as is_first,
        last_at <> lag(last_at) over () as is_earlier
    from ordered
),
counted as (
    select *, count(nullif(is_earlier, false)) over (rows unbounded preceding) as steps from marked
)
select
    user, item, views, sessions, dwell, decayed_views, first_at, last_at,
    (steps + 1 - last_value(if(is_first, steps, null) ignore nulls) over (rows unbounded preceding))
        ::int as view_order,
    (latest_visit - last_visit + 1)::int as session_order,
    date_diff('day', last_at, $day::date)::int as days
from counted
