-- One row per user and area that they searched lately. Level 0 is the narrowest kind of area.
with named as (
    unpivot (select *, null::text as no_area from searches where timestamp >= $searches_from)
    on columns(* exclude (user_id, anonymous_id, timestamp, query)) into name kind value area
)
select distinct
    user,
    (list_position($areas::text[], kind) - 1)::int as level,
    text_key(kind || '=' || area) as area
from named
join users using (user_id)
where level is not null
order by all
