-- One row per user and item viewed before $day: three measures of interest, three of forgetting.
with pairs as (
    select
        user,
        item,
        count(*)::int as views,
        count(distinct visit)::int as sessions,
        coalesce(sum(dwell_ms) filter (dwell_known_at < $day), 0)::bigint as dwell,
        (sum(fade(moment, $day, $heat_half_life_days)) / 1e9)::float as heat,
        min(moment) as first_at,
        max(moment) as last_at,
        max(visit) as last_visit
    from views
    where moment < $day
    group by user, item
)
select
    * exclude (last_visit),
    (dense_rank() over latest_first)::int as view_order,
    (max(last_visit) over latest_first - last_visit + 1)::int as session_order,
    date_diff('day', last_at, $day::date)::int as days
from pairs
window latest_first as (partition by user order by last_at desc)
