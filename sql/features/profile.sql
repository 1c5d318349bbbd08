-- One row per user and item viewed before $day, by user and then the last viewed first.
-- It has three measures of interest, and three of forgetting.
with past as not materialized (from views where timestamp < $day),
latest as (select user, max(visit) as latest_visit, max(timestamp) as latest_at from past group by user),
aged as not materialized (select *, latest_visit - visit as visits_ago from past join latest using (user)),
pairs as (
    select
        user,
        item,
        count(*)::int as views,
        -- A bit for each of the user's latest visits, set if the item was in it.
        bit_or(if(visits_ago < 62, 1::bigint << least(visits_ago, 62), 0)) as visit_bits,
        coalesce(sum(dwell_ms) filter (dwell_known_at < $day), 0)::bigint as dwell,
        -- As of the user's last view, so that a row stays the same until they come back.
        (sum(time_decay(timestamp, latest_at, $decay_half_life_days)) / 1e9)::float as decayed_views,
        min(timestamp) as first_at,
        max(timestamp) as last_at,
        (min(visits_ago) + 1)::int as session_order
    from aged
    group by user, item
),
-- Visits are counted by those bits, which is far faster than `distinct`. Few are too old for one.
old as (select user, item, count(distinct visit) as old_visits from aged where visits_ago >= 62 group by all),
ordered as (from pairs left join old using (user, item) order by user, last_at desc, item),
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
    user, item, views,
    (bit_count(visit_bits) + coalesce(old_visits, 0))::int as sessions,
    dwell, decayed_views, first_at, last_at,
    (steps + 1 - last_value(if(is_first, steps, null) ignore nulls) over (rows unbounded preceding))
        ::int as view_order,
    session_order,
    (visit_bits % (1::bigint << $recent_visits))::uinteger as recent_visits,
    date_diff('day', last_at, $day::date)::int as days
from counted
