-- The latest rows of opened_after_query, with the items numbered.
with latest as (from opened_after_query order by moment desc, query, item_id limit $most_pairs)
select query, dense_rank() over (order by item_id) - 1 as item
from latest
order by moment desc, query, item
