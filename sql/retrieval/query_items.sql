-- One row per query and one of the items most often opened after it, the likeliest first.
with weights as (
    select query, item, sum(time_decay(timestamp, $day, 14)) as weight
    from opened_after_query
    join (select item, item_id from items) using (item_id)
    group by query, item
)
select
    query,
    item,
    (weight / (sum(weight) over (partition by query) + 3e8))::float as probability,
    (sum(weight) over (partition by query) / 1e9)::float as volume
from weights
qualify row_number() over (partition by query order by weight desc, item) <= $links_kept
order by query, weight desc, item
