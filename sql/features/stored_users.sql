-- The users and their attributes as a version keeps them: a row's position is the user's number.
select user_id, user_file.* exclude (user_id)
from users
left join user_file using (user_id)
order by users.user
