-- One row per profile feature and value.
select feature, value, count(*) as samples, sum(revisited)::bigint as revisits
from (unpivot labels on columns(* exclude (revisited)) into name feature value value)
group by all
order by all
