-- One row for each row of a log from a time on.
from our_files($rows) where timestamp >= $since order by timestamp, user_id
