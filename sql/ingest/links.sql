-- One row for each cookie and login that stood in one row of `rows`, with the first such time.
select anonymous_id, user_id, min(timestamp) as timestamp
from rows
where anonymous_id != user_id and isfinite(timestamp) and year(timestamp) >= 1980
group by anonymous_id, user_id
order by anonymous_id, user_id
