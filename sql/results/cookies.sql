-- One row for each cookie that has exactly one login, with that login.
select anonymous_id, min(user_id) as user_id
from links
where timestamp < $before
group by anonymous_id
having count(distinct user_id) = 1
