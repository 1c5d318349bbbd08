-- One row for each login on an exposed cookie that the test's own store does not have yet.
select anonymous_id, user_id, min(timestamp) as linked_at
from links
semi join exposures on links.anonymous_id = exposures.user_id
anti join logins using (anonymous_id, user_id)
where timestamp < $end
group by all
order by linked_at, user_id
