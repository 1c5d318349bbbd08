-- One row for each day in a part.
select timestamp::date::varchar as day, count(*) as n
from our_files($part)
group by timestamp::date
order by day
