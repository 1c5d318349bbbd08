-- One row for each of a user's latest views, newest first. Only the last needs its session.
select user, item, timestamp, if(user = next_user, 0, session) as session
from (
    select *, row_number() over () as position, lead(user) over () as next_user
    from views
    qualify user is distinct from lead(user, $history_length) over ()
)
order by user, position desc
