-- One row per day and item viewed on it, from some days before the network's first target.
select epoch_us(timestamp) // 86400000000 as day, item, count(distinct user) as visitors
from views
where timestamp >= $targets_from::date - $trend_days::int
group by all
