-- One row for each day in a file.
select timestamp::date::varchar as day, count(*) as n
from our_files($rows)
group by timestamp::date
order by day
