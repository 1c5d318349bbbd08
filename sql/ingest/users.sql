-- One row for each row of a users file, with the fault that makes it unusable, if any.
with parsed as (
    select
        as_id(user_id) as user_id,
        list_transform(extras, lambda cell: as_description(cell)) as extras
    from cells
)

select
    *,
    case
        when user_id is null and list_count(extras) = 0 or is_footer(user_id) then 'blank'
        when user_id is null then 'no user'
        when is_bad_id(user_id) then 'unreadable id'
    end as fault
from parsed
