-- One row for each row of a table of counts, in its order, with its fault, if any.
with parsed as (
    select
        list_transform(
            [frequency::varchar, recency::varchar, samples::varchar, revisits::varchar],
            lambda cell: as_number(cell, getvariable('commas'))
        ) as numbers,
        coalesce(as_text(frequency), as_text(recency), as_text(samples), as_text(revisits))
            as first_cell,
        extras
    from cells
)

select
    try_cast(numbers[1] as bigint) as frequency,
    try_cast(numbers[2] as bigint) as recency,
    try_cast(numbers[3] as bigint) as samples,
    try_cast(numbers[4] as bigint) as revisits,
    extras,
    case
        when first_cell is null or is_footer(first_cell) then 'blank'
        when len(list_filter(numbers, lambda n: n = floor(n) and n < 1e15)) < 4
            then 'frequency, recency, samples and revisits must all be whole numbers'
        when list_min(numbers) < 0 then 'a number is negative'
        when numbers[4] > numbers[3] then 'there are more revisits than samples'
    end as fault
from parsed
