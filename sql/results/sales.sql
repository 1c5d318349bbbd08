-- One row for each purchase in the table `outcomes`: its revenue, less what was returned of it.
with purchases as (
    select *, sum(quantity * price) over (partition by order_id) as order_value
    from outcomes
    where event = 'conversion'
),

returns as (from outcomes where event = 'return'),

returned (event_number, quantity) as (
    -- An item comes off the order that its return names, or else off its latest purchase.
    select
        arg_max(
            purchases.event_number,
            (
                coalesce(purchases.order_id = returns.order_id, false),
                purchases.happened_at,
                purchases.quantity,
                purchases.price
            )
        ),
        any_value(returns.quantity)
    from returns
    join purchases using (user_id, item_id)
    where purchases.happened_at <= returns.happened_at
    group by returns.event_number
    union all
    -- A refund that names no item is of the whole order, or of the share that its price says.
    select
        purchases.event_number,
        purchases.quantity * coalesce(returns.quantity * returns.price / nullif(order_value, 0), 1)
    from returns
    join purchases using (order_id)
    where returns.item_id is null
)

select event_number, user_id, greatest(quantity - coalesce(units, 0), 0) * price as revenue
from purchases
left join (select event_number, sum(quantity) as units from returned group by all) using (event_number)
