-- One row for each day, arm and value: how many people had it as their primary metric by then.
with gains as (
    select user_id, arm, first_day as day, 0 as gain
    from subjects
    union all
    select user_id, arm, greatest(day, first_day), if($primary = 'buyers', purchases, views)
    from subjects
    join activity using (user_id)
),

user_days as (
    select
        arm,
        day,
        lead(day, 1, date 'infinity') over so_far as next_day,
        sum(sum(gain)) over so_far as total
    from gains
    group by user_id, arm, day
    window so_far as (partition by user_id order by day)
),

spans as (
    select arm, day, next_day, if($primary = 'buyers', least(total, 1), total) as x, count(*) as n
    from user_days
    group by all
)

select days.day, arm, x::double as x, sum(n)::bigint as users
from (select distinct day from spans) as days
join spans on spans.day <= days.day and days.day < spans.next_day
group by all
order by all
