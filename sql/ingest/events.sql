-- One row for each row of an events file, with the fault that makes it unusable, if any.
with parsed as (
    select
        as_id(user_id) as user_id,
        as_id(item_id) as item_id,
        as_time(timestamp) as timestamp,
        case
            when is_absent(event) then 'view'
            when event::varchar in getvariable('view_names') or event is null then 'view'
            when as_id(event) is null then 'view'
            else coalesce(getvariable('event_names')[folded(as_id(event))], 'ignore')
        end as event,
        as_id(session_id) as session_id,
        case when not is_absent(dwell_seconds) and dwell_seconds is not null then if(
            regexp_full_match(dwell_seconds::varchar, '\d+(\.\d+)?'),
            try_cast(dwell_seconds::varchar as double),
            as_number(dwell_seconds, getvariable('commas'))
        ) end as dwell_seconds,
        as_id(page) as page,
        as_id(event_id) as event_id,
        extras,
        cells.timestamp as time_cell,
        cells.event as event_cell,
        cells.dwell_seconds as dwell_cell
    from cells
)

select
    * exclude (time_cell, event_cell, dwell_cell)
    replace (if(dwell_seconds between 0 and 1e9, dwell_seconds, null) as dwell_seconds),
    case
        when timestamp is null and time_cell::varchar = getvariable('time_header') then 'blank'
        when event = 'ignore' then 'event:' || left(as_id(event_cell), 60)
        when timestamp is null and user_id is null and item_id is null
            and as_text(time_cell) is null then 'blank'
        when user_id is null then 'no user'
        when item_id is null then 'no item'
        when timestamp is null or not isfinite(timestamp) then time_fault(time_cell)
        when is_bad_id(user_id) or is_bad_id(item_id) then 'unreadable id'
        when not is_absent(dwell_cell) and dwell_seconds is null
            and regexp_matches(dwell_cell::varchar, '^[^#]*\d') then 'unreadable dwell'
    end as fault
from parsed
