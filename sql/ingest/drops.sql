-- One row for each pair of files in which one repeats the other.
select
    file,
    supplier,
    count(*) as n,
    min(day)::varchar as first,
    max(day)::varchar as last,
    bit_xor(hash(row))::varchar as mark
from our_files($drops)
group by file, supplier
order by file, supplier
