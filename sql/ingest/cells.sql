-- Macros that turn a cell of any type into text, an id or a number, or null where it is none.
-- Each tries a cheap test for the common spelling first. `list_transform([x], lambda ...)[1]`
-- names a value so that it is computed once.

create macro half_width(x) as
translate(x, '０１２３４５６７８９．，：／－−＋　' || chr(160) || chr(8239), '0123456789.,:/--+   ');

create macro trimmed(x) as
regexp_replace(x, '^[\s\p{Z}\x00\x{FEFF}\x{200B}]+|[\s\p{Z}\x00\x{FEFF}\x{200B}]+$', '', 'g');

-- A column that the file lacks is given a type of its own, so that the planner drops its work.
create macro is_absent(x) as typeof(x) = 'BIT';

create macro as_text(x bit) as null::varchar, (x) as
list_filter(
    [trimmed(x::varchar)], lambda t: t != '' and not list_contains(getvariable('missing'), t)
)[1];

-- A title or an attribute, in the one spelling that filters compare.
create macro as_description(x) as nfc_normalize(replace(left(as_text(x), 10000), chr(160), ' '));

-- A float too large to hold every digit is spelt as a spreadsheet would, for is_bad_id to see.
create macro spelt(x) as case
    when typeof(x) like 'DECIMAL%' then regexp_replace(x::varchar, '\.0+$', '')
    when typeof(x) not in ('FLOAT', 'DOUBLE') then x::varchar
    when isnan(try_cast(x as double)) then null
    when abs(try_cast(x as double)) >= if(typeof(x) = 'FLOAT', 2 ** 24, 2 ** 53)
        then printf('%E', try_cast(x as double))
    else x::varchar
end;

-- It has nothing to trim, and is no number with zeros after its point.
create macro is_plain_id(t) as t >= '!' and t < '~' and t[-1] between '!' and '~'
    and not (ends_with(t, '0') and (contains(t, '.') or contains(t, ',')));

-- `17850.0` is what an export made of the id 17850, but `12,000` and `12.000` are not 12.
-- An absent column is an enum, which Parquet stores as text but is quicker to write.
create macro as_id(x bit) as null::enum(''), (x) as case
    when getvariable('tidy') and not contains(x::varchar, ' ')
        and x::varchar not in getvariable('missing') then x::varchar
    when is_plain_id(spelt(x)) and spelt(x) not in getvariable('missing') then spelt(x)
    when x is null then null
    when regexp_full_match(spelt(x), '\d+\.0') then replace(spelt(x), '.0', '')
    else regexp_replace(as_text(spelt(x)), '^(-?\d+)[.,](00?|0{4,})$', '\1')
end;

create macro is_bad_id(id) as strlen(id) > 512
    or not getvariable('tidy') and contains(id, '+')
    and regexp_full_match(id, '-?\d([.,]\d+)?[eE]\+\d\d');

create macro has_decimal_point(t) as
regexp_full_match(t, '[-+]?([1-9]\d{0,2}([, ]\d{3})+|\d*)(\.\d+)?([eE][-+]?\d+)?');

create macro has_decimal_comma(t) as
regexp_full_match(t, '[-+]?([1-9]\d{0,2}([. ]\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?');

-- `commas` settles 1,234 and 1.234, which fit both styles.
create macro plain_number(t, commas) as case
    when has_decimal_comma(t) and (commas or not has_decimal_point(t)) then translate(t, ',. ', '.')
    when has_decimal_point(t) then translate(t, ', ', '')
end;

-- A number without its currency, and with an accountant's (5) or 5- as -5.
create macro figures(t) as regexp_replace(
    trim(regexp_replace(
        translate(half_width(t), '$€£¥￥円₩₹''’', ''), getvariable('currency'), ''
    )),
    '^\( *([\d.,]+) *\)$|^([\d.,]+)-$|^- +([\d.,]+)$', '-\1\2\3'
);

-- A cell of a column of numbers, in the one spelling that filters compare and models count.
create macro as_figure(t, commas) as list_transform(
    [plain_number(figures(t), commas)],
    lambda n: case
        when regexp_full_match(t, '(?i)n/?a|nan|-?inf(inity)?|#.*') then null
        when regexp_matches(n, '[eE][-+]')
            then regexp_replace(try_cast(n as double)::varchar, '\.0$', '')
        else coalesce(regexp_replace(n, '\.00?$', ''), t)
    end
)[1];

create macro as_number(x, commas) as
try_cast(plain_number(half_width(as_text(x)), commas) as double);

create macro as_amount(x bit, commas) as null::double, (x, commas) as case
    when x is null then null
    when typeof(x) != 'VARCHAR'
        then if(abs(try_cast(x as double)) < 1e15, try_cast(x as double), null)
    when not commas and regexp_full_match(x::varchar, '-?\d{1,15}(\.\d+)?')
        then try_cast(x as double)
    else list_filter(
        [try_cast(plain_number(figures(as_text(x)), getvariable('commas')) as double)],
        lambda amount: abs(amount) < 1e15
    )[1]
end;

-- A cell with no digit, such as `n/a`, and a spreadsheet's error, such as `#DIV/0!`, are empty.
create macro is_bad_amount(amount, cell) as
not is_absent(cell) and amount is null and regexp_matches(cell::varchar, '^[^#]*\d');

create macro is_json_list(t) as t like '[%]' and (json_valid(t) or t like '[''%'']');

-- The values in a cell: a list as JSON or Python writes it, or text between separators.
create macro as_list(t, separator) as nullif(list_filter(
    list_transform(
        case
            when t like '[%]' and json_valid(t) then from_json(t, '["varchar"]')
            when is_json_list(t) then regexp_split_to_array(t[3:-3], ''', *''')
            when separator = '' then [t]
            else split(replace(t, '\' || separator, chr(1)), separator)
        end,
        lambda piece: replace(trim(piece), chr(1), separator)
    ),
    lambda piece: piece != ''
), []);

create macro name_key(word) as regexp_replace(
    translate(
        lower(nfc_normalize(word)),
        'ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚ', 'abcdefghijklmnopqrstuvwxyz'
    ),
    '[^\pL\pN]', '', 'g'
);

-- Files that were joined by `cat` repeat their header.
create macro is_header(time_cell) as
name_key(time_cell::varchar) = name_key(getvariable('time_header'));

create macro is_footer(cell) as lower(cell) in ('total', 'totals', 'grand total', '合計', '総計');

create macro ga4_parameter(parameters, name) as list_transform(
    list_filter(
        from_json(
            parameters::json,
            '[{"key": "varchar", "value": {
                "string_value": "varchar", "int_value": "varchar", "double_value": "varchar"
            }}]'
        ),
        lambda p: p.key = name
    ),
    lambda p: coalesce(p.value.string_value, p.value.int_value, p.value.double_value)
)[1];
