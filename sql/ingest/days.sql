-- One row for each day in a part.
select timestamp::date::varchar as day, count(*) as n
from read_parquet($part)
group by timestamp::date
order by day
