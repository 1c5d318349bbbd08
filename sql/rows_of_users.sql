-- One row for each of these users who is in the files: how many rows they have.
select user_id, count(*) as "rows"
from our_files($files)
where user_id in (select unnest($user_ids))
group by user_id
order by user_id
