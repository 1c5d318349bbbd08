-- One row for each row of an items file, with the fault that makes it unusable, if any.
with parsed as (
    select
        as_id(item_id) as item_id,
        as_description(title) as title,
        as_time(listed_from) as listed_from,
        as_time(listed_until) as listed_until,
        list_transform(extras, lambda cell: as_description(cell)) as extras,
        cells.listed_from::varchar as from_cell,
        cells.listed_until::varchar as until_cell
    from cells
),

-- Databases spell "always" as 0000-00-00, 1900-01-01, 1970-01-01 or 9999-12-31.
bounded as (
    select * replace (
        if(year(listed_from) > 1970, least(listed_from, timestamp '2200-01-01'), null)
            as listed_from,
        if(year(listed_until) between 1971 and 2199, listed_until, null)
            -- An item listed until a date is still listed on that day.
            + to_days(is_date_alone(trim(until_cell))::int) as listed_until
    ),
    case
        when listed_from is null and regexp_matches(from_cell, '^[^#]*[1-9]') then from_cell
        when listed_until is null and regexp_matches(until_cell, '^[^#]*[1-9]') then until_cell
    end as bad_cell
    from parsed
)

select
    * exclude (from_cell, until_cell, bad_cell),
    case
        when item_id is null and title is null and list_count(extras) = 0 then 'blank'
        -- A row with no id is kept for now, since it may be the product of some variants.
        when is_bad_id(item_id) then 'unreadable id'
        when is_footer(item_id) and title is null then 'blank'
        when unordered_date(until_cell) is not null and listed_until is null
            then concat_ws(' ', time_fault(until_cell), unordered_date(from_cell))
        when bad_cell is not null then time_fault(bad_cell)
    end as fault
from bounded
