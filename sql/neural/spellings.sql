-- One row per query as it was typed.
select distinct query
from searches
where timestamp >= $since and timestamp < $until and query is not null
