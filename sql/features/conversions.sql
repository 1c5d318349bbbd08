-- One row per purchase.
select user, item, timestamp as moment
from events
join users using (user_id)
join items using (item_id)
where event = 'conversion'
