-- One row for each of these cookies that the links still name: how many logins it has.
select anonymous_id, count(*) as "rows"
from our_files($files)
where anonymous_id in (select unnest($user_ids))
group by anonymous_id
order by anonymous_id
