-- One row for each row of an events file, with the fault that makes it unusable, if any.
-- `is_absent` is a constant, so the planner drops the work on a column that the file lacks.
with parsed as (
    select
        as_id(user_id) as login,
        as_id(anonymous_id) as anonymous_id,
        as_id(item_id) as item_id,
        as_time(timestamp) as timestamp,
        case
            when is_absent(event) or event is null then null
            when event::varchar in getvariable('view_names') then 'view'
            when as_id(event) is null then null
            else coalesce(
                getvariable('event_names')[event::varchar],
                getvariable('event_names')[name_key(as_id(event))],
                'ignore'
            )
        end as named_kind,
        as_id(session_id) as session_id,
        as_amount(dwell_seconds, false) as dwell_seconds,
        as_id(page) as page,
        as_id(event_id) as event_id,
        as_id(order_id) as order_id,
        not is_absent(order_status)
            and list_contains(getvariable('cancelled'), name_key(as_id(order_status))) as is_cancelled,
        as_amount(quantity, getvariable('commas')) as quantity,
        as_amount(price, getvariable('commas')) as price,
        as_amount(line_total, getvariable('commas')) as line_total,
        as_id(recommendation_id) as recommendation_id,
        extras,
        cells.timestamp as time_cell,
        cells.anonymous_id as cookie_cell,
        cells.event as event_cell,
        cells.dwell_seconds as dwell_cell,
        cells.order_id as order_cell,
        cells.quantity as quantity_cell,
        cells.price as price_cell
    from cells
),

with_kinds as (
    select
        *,
        coalesce(
            named_kind,
            getvariable('default_kind'),
            if(order_id is null and quantity is null, 'view', 'conversion')
        ) as kind
    from parsed
)

select
    if(is_absent(cookie_cell), login, coalesce(login, anonymous_id)) as user_id,
    anonymous_id,
    item_id,
    timestamp,
    case
        when kind != 'conversion' then kind
        -- Such a row stays only until the other rows of its order have been found.
        when is_cancelled then 'cancelled'
        when least(quantity, price, line_total) < 0 then 'return'
        else kind
    end as event,
    session_id,
    if(dwell_seconds between 0 and 1e9, dwell_seconds, null) as dwell_seconds,
    page,
    event_id,
    order_id,
    nullif(abs(quantity), 0) as quantity,
    abs(coalesce(price, line_total / coalesce(nullif(quantity, 0), 1))) as price,
    recommendation_id,
    extras,
    case
        when timestamp is null and is_header(time_cell) then 'blank'
        when kind = 'ignore' then 'event:' || coalesce(left(as_id(event_cell), 60), '')
        when timestamp is null and as_text(time_cell) is null and (
            coalesce(login, anonymous_id, item_id) is null
            or is_footer(coalesce(login, anonymous_id, item_id, order_id))
        ) then 'blank'
        when login is null and anonymous_id is null then 'no user'
        -- A purchase with no item still shows a buyer, and such a return takes back a whole order.
        when item_id is null and kind != 'conversion' and (kind != 'return' or order_id is null)
            then 'no item'
        when timestamp is null or not isfinite(timestamp) then time_fault(time_cell)
        when is_bad_id(login) or is_bad_id(item_id)
            or not is_absent(cookie_cell) and is_bad_id(anonymous_id)
            or not is_absent(order_cell) and is_bad_id(order_id) then 'unreadable id'
        when is_cancelled and kind = 'conversion' and order_id is null then 'cancelled order'
        when is_bad_amount(dwell_seconds, dwell_cell) then 'unreadable dwell'
        when is_absent(quantity_cell) and is_absent(price_cell) then null
        when kind not in ('conversion', 'return') then null
        when is_bad_amount(quantity, quantity_cell) or is_bad_amount(price, price_cell)
            then 'unreadable amount'
        when quantity = 0 then 'no quantity'
    end as fault
from with_kinds
