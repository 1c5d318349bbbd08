-- One row per day and hour of a log that has any rows before $until, and one per day with no hour.
select
    "timestamp"::date as day,
    hour("timestamp") as hour,
    count(*) as "rows",
    approx_count_distinct(user_id) as users,
    approx_count_distinct(item_id) as items
from log
where "timestamp" < $until
group by grouping sets ((day, hour), (day))
order by day, hour
