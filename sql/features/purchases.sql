-- One row per user and item that they ever bought.
select distinct user, item from conversions order by user, item
