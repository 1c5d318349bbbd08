-- One row for each of a user's latest views, newest first.
with latest as (select user, max(position) as last_position from views group by user)
select
    user,
    item,
    moment,
    coalesce(text_key(if(position = last_position, session_id, null)), 0) as session
from views
join latest using (user)
where position > last_position - $history_length
order by user, position desc
