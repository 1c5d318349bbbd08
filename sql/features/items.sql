-- One row per item seen within the year, ever bought, or listed by the cut. Its attributes may
-- have any name, so a join takes only the columns that it needs.
with known as (
    select item_id from all_events where timestamp >= $observed_from or event <> 'view'
    union
    select item_id from item_file
    where $has_catalogue and (listed_from is null or listed_from < $day)
)
select
    (row_number() over (order by item_id) - 1)::int as item,
    item_id,
    item_file.item_id is not null as in_catalogue,
    item_file.* exclude (item_id)
from known
left join item_file using (item_id)
