-- One row per event that is no view, such as a purchase. Ignored days count here too.
select
    user,
    item,
    timestamp,
    event,
    (list_position($action_kinds::text[], event) - 1)::tinyint as kind,
    coalesce(quantity, 1) as quantity
from all_events
join users using (user_id)
join (select item, item_id from items) using (item_id)
where event <> 'view'
