-- One row for each item that a Google Analytics 4 export describes, as it was first described:
-- what comes later must not change what an earlier date knows.
with sightings as (
    select
        as_time(event_timestamp) as seen,
        unnest(from_json(items::json, '[{
            "item_id": "varchar", "item_name": "varchar", "item_variant": "varchar",
            "item_brand": "varchar", "item_category": "varchar", "price": "varchar"
        }]'), recursive := true)
    from ga4
    where getvariable('event_names')[name_key(event_name)] != 'ignore'
)

select distinct on (item_id, item_name, item_variant)
    item_id,
    item_name,
    item_variant,
    item_name as title,
    seen::date::timestamp as listed_from,
    item_brand as brand,
    item_category as category,
    price
from sightings
where coalesce(as_text(item_name), as_text(item_brand), as_text(item_category)) is not null
    and year(seen) > 1970
order by seen, item_id, item_name, item_variant, item_brand, item_category, price
