-- One row per day and hour of a log that has any rows, before $until.
select
    "timestamp"::date as day,
    hour("timestamp") as hour,
    count(*) as "rows",
    approx_count_distinct(user_id) as users
from log
where "timestamp" < $until
group by all
order by day, hour
