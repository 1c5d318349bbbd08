-- The items as a version keeps them: a row's position is the item's number.
select * exclude (item) from items order by item
