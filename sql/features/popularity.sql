-- One row per item, and a last one for any item that is newer. A user counts for an item once, or
-- with at most ten views, so nobody can make it popular alone.
with visitors as (
    select
        item,
        count(*) as visitors,
        count(*) filter (sessions > 1) as returners,
        sum(time_decay(last_at, $day, 1)) as day,
        sum(time_decay(last_at, $day, 7)) as week,
        sum(time_decay(last_at, $day, 28)) as month,
        sum(time_decay(last_at, $day, $horizon_days)) as lately,
        min(first_at) as first_at
    from profile
    group by item
),
weekly as (
    select item, sum(least(views, 10)) as last_week
    from (
        select item, count(*) as views from views where timestamp >= $day::date - 7 group by user, item
    )
    group by item
),
buyers as (select item, count(*) as buyers from purchases group by item),
rates as (
    select
        *,
        last_week / least(7, greatest(1, coalesce(date_diff('day', listed_from, $day::date), 7)))
            as per_listed_day
    from (select item, listed_from from items union all select count(*), null from items)
    left join visitors using (item)
    left join weekly using (item)
    left join buyers using (item)
)
select
    item::int as item,
    coalesce(per_listed_day / (sum(last_week) over () / 7 + 1), 0)::float as popularity,
    coalesce(columns('^(day|week|month|lately)$') / 1e9, 0)::float,
    coalesce(columns('^(visitors|returners|buyers)$'), 0)::float,
    coalesce(first_at, $day::timestamp) as first_at
from rates
order by item
