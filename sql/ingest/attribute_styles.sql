-- One row for each filled column of `attributes`: whether it holds numbers, or lists of values.
with cells as (
    select name, cell, count(*) as n
    from (unpivot attributes on columns(*) into name name value cell)
    group by name, cell
),

numbers as (
    select
        name,
        weighted_avg(has_decimal_comma(figure)::int, n) as with_comma,
        weighted_avg(has_decimal_point(figure)::int, n) as with_point,
        bool_or(contains(figure, ',')) as has_commas
    from (
        select name, n, figures(cell) as figure
        from cells
        where regexp_matches(cell, '^[^#]*[0-9０-９]')
    )
    group by name
),

pieces as (
    select name, cell, separator, precedence, trim(unnest(split(cell, separator))) as piece
    from cells, (values ('|', 1), (';', 2), (',', 3)) as separators(separator, precedence)
    where contains(cell, separator) and not is_json_list(cell) and cell not like '{%'
        and strlen(cell) < 2000
),

-- A comma may be part of a name. It is proven to separate values where most cells with a comma
-- hold a piece that is also a whole cell of that column.
separators as (
    select
        pieces.name,
        separator,
        precedence,
        count(distinct pieces.cell) filter (whole.cell is not null)
            > count(distinct pieces.cell) / 2 as is_proven
    from pieces
    left join cells as whole on pieces.name = whole.name and piece = whole.cell
    group by all
),

lists as (
    select
        name,
        list(separator order by precedence) as separators,
        list(separator) filter (is_proven) as proven_separators
    from separators
    group by name
)

select
    name,
    coalesce(greatest(with_comma, with_point) >= 0.9, false) as is_number,
    with_comma > with_point or with_comma = with_point and $commas and has_commas
        as has_decimal_commas,
    has_json_lists,
    coalesce(separators, []) as separators,
    coalesce(proven_separators, []) as proven_separators
from (select name, bool_or(is_json_list(cell)) as has_json_lists from cells group by name)
left join numbers using (name)
left join lists using (name)
