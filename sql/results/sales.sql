-- One row for each purchase in the table `outcomes`: its revenue, less what was returned of it.
with purchases as (
    -- An order may list an item twice, and a return does not say which line it means.
    select
        *,
        min(event_number) over same_item as first_line,
        sum(quantity) over same_item as units_bought
    from outcomes
    where event = 'conversion'
    window same_item as (partition by user_id, item_id, order_id, happened_at)
),

-- A return comes off the order that it names, or else off the latest purchase of its item.
matched as (
    select
        arg_max(
            first_line,
            (coalesce(purchases.order_id = returns.order_id, false), purchases.happened_at)
        ) as first_line,
        any_value(returns.quantity) as units
    from outcomes as returns
    join purchases using (user_id, item_id)
    where returns.event = 'return' and purchases.happened_at <= returns.happened_at
    group by returns.event_number
),

returned as (select first_line, sum(units) as units_returned from matched group by first_line)

select
    event_number,
    user_id,
    quantity * price * greatest(units_bought - coalesce(units_returned, 0), 0) / units_bought
        as revenue
from purchases
left join returned using (first_line)
