-- Each pair of a cookie and a login, once sorted by cookie and once by login, side by side.
from (select anonymous_id, user_id from links order by all)
positional join (
    select user_id as sorted_user_id, anonymous_id as its_anonymous_id from links order by all
)
