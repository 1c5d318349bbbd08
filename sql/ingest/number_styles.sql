-- One row for each column of `attributes` that holds numbers, and whether its decimals take a comma.
with cells as (
    select name, half_width(cell) as cell
    from (unpivot attributes on columns(*) into name name value cell)
    where regexp_matches(cell, '^[^#]*[0-9０-９]')
)

select
    name,
    bool_and(has_decimal_comma(cell)) and (
        not bool_and(has_decimal_point(cell)) or $commas and bool_or(contains(cell, ','))
    ) as commas
from cells
group by name
having bool_and(has_decimal_comma(cell)) or bool_and(has_decimal_point(cell))
