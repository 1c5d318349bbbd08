-- Shared by all queries.

-- A folder above the workspace may have a name such as `day=1`, which means nothing here.
create macro our_files(paths) as table from read_parquet(paths, hive_partitioning = false);

-- A number that stands for a text; `store.text_key` gives the same. hash() may change by release.
create macro text_key(text) as ('0x' || md5(text)[:15])::bigint;

-- A weight that halves with age, in billionths: integers sum to the same in any order.
create macro time_decay(timestamp, cut, half_life_days) as
    (1e9 * exp((epoch_us(timestamp) - epoch_us(cut::timestamp)) * (ln(2) / 864e8 / half_life_days)))
        ::bigint;
