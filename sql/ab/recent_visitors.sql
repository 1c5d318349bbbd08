-- One row for each person active in the period, as if their first event had exposed them.
select user_id, min(timestamp) as exposed_at, 'control' as arm
from events_of_people($events)
where timestamp >= $start and timestamp < $until
group by user_id
