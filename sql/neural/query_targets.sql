-- The latest rows of opened_after_query, for the commonest items, which are numbered.
with latest as (from opened_after_query order by timestamp desc, query, item_id limit $most_pairs),
commonest as (
    select item_id from latest group by item_id order by count(*) desc, item_id limit $most_items
)
select query, dense_rank() over (order by item_id) - 1 as item
from latest
semi join commonest using (item_id)
order by timestamp desc, query, item
