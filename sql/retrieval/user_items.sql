-- One row per user and one of their latest items, weighted by age. A large log is sampled by user.
with pairs as (
    select user, item, max(timestamp) as last_at
    from views
    where user % (select count(*) // 1500000 + 1 from views) = 0
    group by user, item
)
select user as row, item, time_decay(last_at, $day, $half_life_days) / 1e9 as weight
from pairs
qualify row_number() over (partition by user order by last_at desc, item) <= 500
order by row, item
