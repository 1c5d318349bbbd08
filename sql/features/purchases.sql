-- One row per user and item that they ever bought.
select distinct user, item
from events
join users using (user_id)
join items using (item_id)
where event = 'conversion'
order by user, item
