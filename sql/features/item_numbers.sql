-- One row per item of an earlier cut, in order, with its present number, or -1 if it is gone.
select coalesce(items.item, -1) as item
from earlier_items
left join (select item, item_id from items) as items using (item_id)
order by earlier_items.item
