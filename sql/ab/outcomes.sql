-- One row for each purchase and return of a person in the test, as `results/sales.sql` reads them.
select
    row_number() over () as event_number,
    user_id,
    item_id,
    event,
    timestamp as happened_at,
    order_id,
    coalesce(quantity, 1) as quantity,
    price
from events_of_people($events)
join subjects using (user_id)
where event in ('conversion', 'return')
    and timestamp >= $start - interval 1 day and timestamp >= counts_from and timestamp < $until
