-- One row per area and one of its most popular items, the most popular first.
with named as (
    unpivot (select item, columns(* exclude (item, item_id, listed_from, listed_until))::text from items
        where listed_until is null or listed_until > $day)
    on columns(* exclude (item)) into name kind value area
)
select text_key(kind || '=' || area) as area, item
from named
join popularity using (item)
where list_contains($areas::text[], kind)
qualify row_number() over (
    partition by kind, named.area order by popularity desc, month desc, item
) <= 200
order by 1, popularity desc, month desc, item
