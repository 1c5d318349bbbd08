-- Macros that turn a cell of any type into a time, or null where it is none.
-- Times end up on the workspace's wall clock. The functions for zones are in zones.py.
create macro from_utc_us(n) as make_timestamp(
    if(getvariable('steady_offset') is null, to_wall_clock(n), n + getvariable('steady_offset'))
);

create macro from_utc(t) as from_utc_us(epoch_us(t));

create macro from_zoneless(t) as
if(getvariable('zone') is null, t, from_utc_us(to_utc(epoch_us(t), getvariable('zone'))));

create macro from_whole_number(n) as case
    when n between 1e9::bigint and 1e11::bigint then from_utc(make_timestamp(n * 1000000))
    when n between 19000101 and 29991231 then from_zoneless(try_strptime(n::varchar, '%Y%m%d'))
    when n between 190001010000 and 299912312359
        then from_zoneless(try_strptime(n::varchar, '%Y%m%d%H%M'))
    when n between 19000101000000 and 29991231235959
        then from_zoneless(try_strptime(n::varchar, '%Y%m%d%H%M%S'))
    when n = 99991231 then timestamp '9999-12-31'
    when n between -1e11::bigint and 1e11::bigint and n not between 2 and 1e8::bigint
        then from_utc(make_timestamp(n * 1000000))
    when n between 1e11::bigint and 1e14::bigint then from_utc(make_timestamp(n * 1000))
    when n between 1e14::bigint and 1e17::bigint then from_utc(make_timestamp(n))
    when n > 1e17::bigint then from_utc(make_timestamp(n // 1000))
end;

create macro from_number(n) as case
    -- A spreadsheet counts days.
    when n between 20000 and 80000
        then from_zoneless(timestamp '1899-12-30' + to_seconds(round(n * 86400)))
    when n between 1e8 and 1e11 then from_utc(make_timestamp((n * 1e6)::bigint))
    when n between 1e12 and 1e13 then from_utc(make_timestamp((n * 1e3)::bigint))
    else from_whole_number(try_cast(n as bigint))
end;

-- Any usual spelling, reduced to `date clock zone` with single spaces between the date's parts.
create macro time_parts(t) as regexp_extract(
    regexp_replace(
        translate(half_width(t), '年月日時分秒년월일', '// ::' || ' // '),
        '(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |[(（].*[)）]', '', 'g'
    ),
    '(?i)^(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+(\d{1,4})'
    || '(?:[T ,:_]+(\d{1,2}):(\d\d?)(?::(\d\d?(?:[.,]\d+)?)?)? *([ap]m)?'
    || ' *(?:(?:UTC|GMT)?([-+]\d\d?):?(\d\d)?(?: [a-z]+)?|(Z|UTC|GMT|JST|[a-z]+/[a-z_/]+))?)? *$',
    ['a', 'b', 'c', 'hour', 'minute', 'second', 'half', 'zone_hours', 'zone_minutes', 'zone']
);

create macro day_of(p) as try_strptime(
    case
        when p.a[1] > '9' then concat_ws(' ', p.c, p.a[:3], p.b)
        when strlen(p.a) = 4 then concat_ws(' ', p.a, p.b[:3], p.c)
        when p.b[1] > '9' or getvariable('date_order') = 'day-first'
            then concat_ws(' ', p.c, p.b[:3], p.a)
        when getvariable('date_order') = 'month-first' then concat_ws(' ', p.c, p.a, p.b)
        when getvariable('date_order') = 'year-first' then concat_ws(' ', p.a, p.b, p.c)
    end,
    ['%y %m %d', '%Y %m %d', '%y %b %d', '%Y %b %d']
);

create macro clock_of(p) as if(p.hour = '', interval 0 seconds, to_microseconds(
    epoch_us(try_cast(concat_ws(
        ':',
        case lower(p.half) when 'am' then try_cast(p.hour as int) % 12
            when 'pm' then try_cast(p.hour as int) % 12 + 12 else try_cast(p.hour as int) end,
        lpad(p.minute, 2, '0'),
        if(p.second = '', '00', if(strlen(p.second) = 1, '0', '') || replace(p.second, ',', '.'))
    ) as time))
));

create macro from_parts(p) as list_transform([day_of(p) + clock_of(p)], lambda t: case
    when p.zone_hours != '' then from_utc(
        t - to_hours(p.zone_hours::int)
        - to_minutes((p.zone_hours[1] || '0' || p.zone_minutes)::int)
    )
    when p.zone = '' then from_zoneless(t)
    when upper(p.zone) in ('Z', 'UTC', 'GMT') then from_utc(t)
    else from_utc_us(to_utc(epoch_us(t), p.zone))
end)[1];

create macro is_epoch(t) as
t between '10' and '19' and strlen(t) in (10, 13, 16) and not contains(t, '/')
and not contains(t, '.') and not contains(t, '-') and not contains(t, ' ');

create macro from_epoch(t) as from_utc(make_timestamp(
    try_cast(t as bigint) * case strlen(t) when 10 then 1000000 when 13 then 1000 else 1 end
));

create macro from_usual_text(t) as case
    when (suffix(t, 'Z') or suffix(t, '+00:00') or suffix(t, ' UTC')) and t like '____-%'
        and not contains(t, 'M') and not contains(t, 'm') then from_utc(try_cast(t as timestamp))
    when strlen(t) = 10 and t like '____-%'
        or t like '____-__-_____:__:__.%' and try_cast(t[21:] as uinteger) is not null
        then from_zoneless(try_cast(t as timestamp))
    when t like '____-%+__:__' or t like '____-%-__:__' or t like '____-%:__+__'
        then from_utc(try_cast(t as timestamptz))
    when t like '____/%' then from_zoneless(
        try_strptime(t, ['%Y/%m/%d %H:%M:%S', '%Y/%m/%d %H:%M', '%Y/%m/%d'])
    )
    when t like '%/%/____ %' and getvariable('date_order') = 'day-first'
        then from_zoneless(try_strptime(t, ['%d/%m/%Y %H:%M:%S', '%d/%m/%Y %H:%M']))
    when t like '%/%/____ %' and getvariable('date_order') = 'month-first'
        then from_zoneless(try_strptime(t, ['%m/%d/%Y %H:%M:%S', '%m/%d/%Y %H:%M']))
    when regexp_full_match(t, '\d{8,}') then from_whole_number(try_cast(t as bigint))
end;

create macro from_any_text(t) as if(
    -- Not 1.61E+12, of which a spreadsheet has kept too few digits.
    regexp_full_match(t, '-?\d+([.,]\d+)?|\d\.\d{9,}[eE]\+?\d+'),
    from_number(try_cast(replace(t, ',', '.') as double)),
    list_transform([time_parts(t)], lambda p: from_parts(p))[1]
);

-- Chosen by type, so that a column of times is spared the planning of all the above.
create macro as_time(x bit) as null::timestamp,
(x timestamptz) as from_utc(x),
(x timestamp) as from_zoneless(x),
(x) as case
    when typeof(x) = 'DOUBLE' then from_number(try_cast(x as double))
    when x::varchar like '____-__-_____:__:__'
        then from_zoneless(try_cast(x::varchar as timestamp))
    when is_epoch(x::varchar) then from_epoch(x::varchar)
    when x is not null then coalesce(
        from_usual_text(x::varchar),
        list_transform([trimmed(x::varchar)], lambda t: from_any_text(t))[1]
    )
end;

-- The date in a cell such as 01/02/2021, while it is not known which part is the day.
create macro unordered_date(x) as if(getvariable('date_order') is null, nullif(
    regexp_extract(half_width(x::varchar), '^\s*(\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))(\D|$)', 1), ''
), null);

create macro time_fault(x) as coalesce('date:' || unordered_date(x), 'unreadable time');

create macro is_date_alone(t) as not regexp_matches(t, '[:：時]')
and not regexp_full_match(t, '\d{9,}(\.\d+)?|\d+[.,]\d*[1-9]\d*');
