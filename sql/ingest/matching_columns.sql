-- One row for each column of the catalogue that holds some item ids of `rows`, with how many.
with catalogue as (
    select columns(*)::varchar from our_files($items)
)

select name, count(distinct cell) as matched
from (unpivot catalogue on columns(*) into name name value cell)
where cell in (select item_id from rows)
group by name
order by name
