-- One row for each row of an item map, with the fault that makes it unusable, if any.
with parsed as (
    select as_text(mapped_id) as mapped_id, as_id(item_id) as item_id, extras from cells
)

select *, case when mapped_id is null or item_id is null then 'blank' end as fault
from parsed
