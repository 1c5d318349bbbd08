-- One row for each row of `contested` that belongs to an order that was sent again.
-- An order may list an item twice, so the rows of one file and one instant are one sending.
with repeated_keys as (
    select key from contested group by key having count(*) > 1
),

lines as (
    -- Of two sendings on one day, the one that names a login is kept.
    select
        *,
        (timestamp::date, user_id is not distinct from anonymous_id, timestamp, -file::bigint)
            as sending
    from contested
    semi join repeated_keys using (key)
),

-- Two buyers may have the same order number, unless two sources report it within a day.
sent_later as (
    select file, row, timestamp
    from lines
    window same_line as (partition by key order by sending)
    qualify rank() over (partition by key, user_id order by sending) > 1
        or anonymous_id is not null
        and rank() over (partition by key, anonymous_id order by sending) > 1
        or source != first(source) over same_line
        and timestamp < first(timestamp) over same_line + interval 1 day
),

copies as (
    select
        *,
        count(*) over same_content as copies,
        row_number() over (same_content order by row) as copy
    from contested
    semi join lines using (order_key)
    window same_content as (partition by file, content)
),

-- A sending that has several different lines, and each of them as often, was written twice.
written_twice as (
    select file, row, timestamp
    from copies
    window same_sending as (partition by file, order_key, user_id, timestamp)
    qualify count(*) over same_sending > copies
        and copy > ceil(copies / min(copies) over same_sending)
)

select file, row, file as supplier, timestamp::date as day
from (from sent_later union from written_twice)
