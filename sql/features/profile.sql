-- One row per user and item viewed before $day, by user and then the last viewed first.
-- It has three measures of interest, and three of forgetting.
with past as (from views where timestamp < $day),
latest as (select user, max(visit) as latest_visit from past group by user),
pairs as (
    select
        user,
        item,
        count(*)::int as views,
        count(distinct visit)::int as sessions,
        coalesce(sum(dwell_ms) filter (dwell_known_at < $day), 0)::bigint as dwell,
        (sum(time_decay(timestamp, $day, $decay_half_life_days)) / 1e9)::float as decayed_views,
        min(timestamp) as first_at,
        max(timestamp) as last_at,
        (min(latest_visit - visit) + 1)::int as session_order,
        -- A bit for each of the user's latest visits, set if the item was in it.
        bit_or((1::bigint << least(latest_visit - visit, $recent_visits)) % (1::bigint << $recent_visits))
            ::uinteger as recent_visits
    from past
    join latest using (user)
    group by user, item
),
ordered as (from pairs order by user, last_at desc, item),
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
    session_order,
    recent_visits,
    date_diff('day', last_at, $day::date)::int as days
from counted
