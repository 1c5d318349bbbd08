-- Macros that turn a cell of any type into text, an id or a number, or null where it is none.
-- Each tries a cheap test for the common spelling first. `list_transform([x], lambda ...)[1]`
-- names a value so that it is computed once.

create macro half_width(x) as
translate(x, '０１２３４５６７８９．，：／－＋　' || chr(160) || chr(8239), '0123456789.,:/-+   ');

create macro trimmed(x) as
regexp_replace(x, '^[\s\p{Z}\x00\x{FEFF}\x{200B}]+|[\s\p{Z}\x00\x{FEFF}\x{200B}]+$', '', 'g');

create macro as_text(x) as
list_filter(
    [trimmed(x::varchar)], lambda t: t != '' and not list_contains(getvariable('missing'), t)
)[1];

-- A float too large to hold every digit is spelt as a spreadsheet would, for is_bad_id to see.
create macro spelt(x) as case
    when typeof(x) not in ('FLOAT', 'DOUBLE') then x::varchar
    when isnan(try_cast(x as double)) then null
    when abs(try_cast(x as double)) >= if(typeof(x) = 'FLOAT', 2 ** 24, 2 ** 53)
        then printf('%E', try_cast(x as double))
    else x::varchar
end;

create macro as_id(x) as case
    when x is null then null
    when regexp_full_match(spelt(x), '[\w-]+') and not list_contains(getvariable('missing'), spelt(x))
        then spelt(x)
    else regexp_replace(as_text(spelt(x)), '^(-?\d+)[.,]0+$', '\1')
end;

create macro is_bad_id(id) as case
    when strlen(id) > 512 then true
    when contains(id, '+') then regexp_full_match(id, '-?\d([.,]\d+)?[eE]\+\d\d')
    else false
end;

create macro has_decimal_point(t) as
regexp_full_match(t, '[-+]?([1-9]\d{0,2}([, ]\d{3})+|\d*)(\.\d+)?([eE][-+]?\d+)?');

create macro has_decimal_comma(t) as
regexp_full_match(t, '[-+]?([1-9]\d{0,2}([. ]\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?');

-- `commas` settles 1,234 and 1.234, which fit both styles.
create macro plain_number(t, commas) as case
    when has_decimal_comma(t) and (commas or not has_decimal_point(t)) then translate(t, ',. ', '.')
    when has_decimal_point(t) then translate(t, ', ', '')
end;

create macro as_number(x, commas) as
try_cast(plain_number(half_width(as_text(x)), commas) as double);

create macro folded(word) as regexp_replace(
    translate(
        lower(nfc_normalize(word)),
        'ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚ', 'abcdefghijklmnopqrstuvwxyz'
    ),
    '[^\pL\pN]', '', 'g'
);

create macro is_footer(cell) as lower(cell) in ('total', 'totals', 'grand total', '合計', '総計');

create macro ga4_parameter(parameters, name) as list_transform(
    list_filter(
        from_json(
            parameters::json,
            '[{"key": "varchar", "value": {"string_value": "varchar", "int_value": "varchar"}}]'
        ),
        lambda p: p.key = name
    ),
    lambda p: coalesce(p.value.string_value, p.value.int_value)
)[1];
