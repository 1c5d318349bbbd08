-- One row for each item named in a Google Analytics 4 export, as it was first seen: what comes
-- later must not change what an earlier date knows.
with sightings as (
    select
        as_time(event_timestamp) as seen,
        unnest(from_json(items::json, '[{
            "item_id": "varchar", "item_name": "varchar", "item_brand": "varchar",
            "item_category": "varchar", "price": "varchar"
        }]'), recursive := true)
    from file
    where getvariable('event_names')[folded(event_name)] != 'ignore'
)

select distinct on (item_id)
    item_id,
    item_name as title,
    seen::date::timestamp::timestamptz as listed_from,
    item_brand as brand,
    item_category as category,
    price
from sightings
where as_id(item_id) is not null and year(seen) > 1970
order by item_id, seen, item_name, item_brand, item_category, price
