-- One row for each column of `attributes` that holds numbers, and whether it has decimal commas.
with cells as (
    select name, figures(cell) as cell
    from (unpivot attributes on columns(*) into name name value cell)
    where regexp_matches(cell, '^[^#]*[0-9０-９]')
),

styles as (
    select
        name,
        avg(has_decimal_comma(cell)::int) as with_comma,
        avg(has_decimal_point(cell)::int) as with_point,
        bool_or(contains(cell, ',')) as has_commas
    from cells
    group by name
)

select name, with_comma > with_point or with_comma = with_point and $commas and has_commas
from styles
where greatest(with_comma, with_point) >= 0.9
