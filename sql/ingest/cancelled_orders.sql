-- One row for each row of `contested` that says that its order was cancelled, or belongs to one.
with cancellations as (
    select order_id, user_id, timestamp::date as day
    from contested
    -- A source's last file has the last word: a payment that failed may go through later.
    qualify event = 'cancelled' and file = max(file) filter (event != 'return')
        over (partition by source, order_id, timestamp::date)
)
select file, row, file as supplier, timestamp::date as day
from contested
where event = 'cancelled' or exists (
    from cancellations
    where cancellations.order_id = contested.order_id
        -- Two buyers may have the same order number, though not on one day.
        and (day = timestamp::date or day < timestamp and cancellations.user_id = contested.user_id)
)
