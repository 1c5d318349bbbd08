-- The first row of `counts` that has a fault or names a cell a second time, if there is one.
select
    row,
    coalesce(fault, format('frequency {} with recency {} comes twice', frequency, recency))
from counts
qualify fault is not null or row_number() over (partition by frequency, recency order by row) > 1
order by row
limit 1
