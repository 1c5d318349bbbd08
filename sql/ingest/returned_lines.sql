-- One row for each line of an order in `whole_returns`, as a return.
with lines as (
    select
        rows.*,
        whole_returns.timestamp as returned_at,
        rows.user_id = whole_returns.user_id as is_same_user
    from rows
    join whole_returns
        on rows.order_id = whole_returns.order_id and rows.timestamp <= whole_returns.timestamp
    where event = 'conversion' and item_id is not null
)

select * exclude (returned_at, is_same_user) replace ('return' as event, returned_at as timestamp)
from lines
window same_return as (partition by order_id, returned_at)
-- A shop's back office may send a refund under a cookie of its own.
qualify is_same_user or min(user_id) over same_return = max(user_id) over same_return
order by all
