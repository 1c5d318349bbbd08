-- One row per purchase.
select user, item, timestamp
from events
join users using (user_id)
join (select item, item_id from items) using (item_id)
where event = 'conversion'
