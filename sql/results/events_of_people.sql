-- One row for each event, with a linked cookie replaced by its login.
create macro events_of_people(paths) as table
select events.* replace (coalesce(cookies.user_id, events.user_id) as user_id)
from our_files(paths) as events
left join cookies on events.user_id = cookies.anonymous_id
