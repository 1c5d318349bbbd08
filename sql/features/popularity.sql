-- One row per item, and a last one for any item that is newer. A user counts for an item once, so
-- nobody can make it popular alone.
with visitors as (
    select
        item,
        count(*) as visitors,
        count(*) filter (last_at >= $day::date - 7) as last_week,
        count(*) filter (sessions > 1) as returners,
        sum(least(sessions - 1, 10)) as repeats,
        sum(time_decay(last_at, $day, 1)) as day,
        sum(time_decay(last_at, $day, 7)) as week,
        sum(time_decay(last_at, $day, 28)) as month,
        sum(time_decay(last_at, $day, $horizon_days)) as lately,
        sum(time_decay(first_at, $day, 2)) as newcomers,
        sum(date_diff('hour', first_at, last_at) // nullif(sessions - 1, 0)) as gap_hours,
        min(first_at) as first_at
    from profile
    group by item
),
buyers as (
    select item, count(distinct user) as buyers
    from action_events
    where event = 'conversion'
    group by item
),
rates as (
    select
        *,
        least(7, greatest(1, coalesce(date_diff('day', listed_from, $day::date), 7))) as listed_days,
        -- An item listed this week is scaled up to a whole week, but not its first visitor.
        least(last_week, 1) + greatest(last_week - 1, 0) * 7 / listed_days as weekly
    from (select item, listed_from from items union all select count(*), null from items)
    left join visitors using (item)
    left join buyers using (item)
)
select
    item::int as item,
    coalesce(if(last_week > 0, weekly, 0) / (sum(last_week) over () + 7), 0)::float as popularity,
    coalesce(columns('^(day|week|month|lately|newcomers)$') / 1e9, 0)::float,
    coalesce(columns('^(visitors|last_week|returners|repeats|buyers)$'), 0)::float,
    -- The usual days between two visits to it, as if one more user had waited a half-life.
    ((coalesce(gap_hours, 0) / 24 + $decay_half_life_days) / (coalesce(returners, 0) + 1))::float
        as gap_days,
    coalesce(first_at, $day::timestamp) as first_at
from rates
order by item
