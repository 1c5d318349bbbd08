-- One row for each user active in the period, as if their first event had exposed them.
select user_id, min(timestamp) as exposed_at, 'control' as arm
from our_files($events)
where timestamp >= $start and timestamp < $until
group by user_id
