-- One row for each row of a searches file, with the fault that makes it unusable, if any.
with parsed as (
    select
        coalesce(as_id(user_id), as_id(anonymous_id)) as user_id,
        as_id(anonymous_id) as anonymous_id,
        as_time(timestamp) as timestamp,
        as_text(query) as query,
        as_id(event_id) as event_id,
        list_transform(extras, lambda area: nfc_normalize(as_id(area))) as extras,
        cells.timestamp as time_cell
    from cells
)

select
    -- A search of a listings site may name an area and no words.
    * exclude (time_cell) replace (coalesce(query, '') as query),
    case
        when timestamp is null and is_header(time_cell) then 'blank'
        when user_id is null and query is null and as_text(time_cell) is null then 'blank'
        when user_id is null then 'no user'
        when query is null and list_count(extras) = 0 then 'no query'
        when timestamp is null or not isfinite(timestamp) then time_fault(time_cell)
        when is_bad_id(user_id) then 'unreadable id'
        when length(query) > 1000 then 'query too long'
    end as fault
from parsed
