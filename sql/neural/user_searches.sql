-- One row per search that a user's vector may use, by user and then in time.
select user, timestamp, number::int as query
from (select user_id, timestamp, query from searches)
join queries using (query)
join users using (user_id)
where timestamp >= $searches_from and timestamp < $searches_until and not crawler
order by all
