-- One row for each arm and day with news: the primary metric's sums up to the end of that day.
with gains as (
    select user_id, arm, first_day as day, 1 as joined, 0 as gain
    from subjects
    union all
    select user_id, arm, greatest(day, first_day), 0, if($primary = 'buyers', purchases, views)
    from subjects
    join activity using (user_id)
),

user_days as (
    select
        user_id,
        arm,
        day,
        sum(joined) as joined,
        sum(sum(gain)) over (partition by user_id order by day) as total
    from gains
    group by user_id, arm, day
),

steps as (
    select
        arm,
        day,
        joined,
        if($primary = 'buyers', least(total, 1), total) as after,
        lag(after, 1, 0) over (partition by user_id order by day) as before
    from user_days
)

select
    arm,
    day,
    (sum(sum(joined)) over so_far)::bigint as users,
    (sum(sum(after - before)) over so_far)::double as x,
    users::double as y,
    (sum(sum(after * after - before * before)) over so_far)::double as xx,
    x as xy,
    y as yy
from steps
group by arm, day
window so_far as (partition by arm order by day)
order by day, arm
