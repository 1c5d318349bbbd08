-- One row for each id that an item map translates. A cell may list several, and the last row wins.
with pairs as (
    select unnest(as_list(mapped_id, '|')) as listed_id, item_id, file, row from rows
)

select distinct on (mapped_id) as_id(listed_id) as mapped_id, item_id
from pairs
order by mapped_id, file desc, row desc
