"""Seeded random SELECTs over the raw tables, whose answers do not depend on the plan that a server picks."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

# A grammar. {kind} is any expression of that kind. Those under a kind's plain name may nest; its `_leaf` ends nesting.
GRAMMAR: dict[str, str] = {
    "int_leaf": "r.status ; r.timers_cnt ; r.tags_cnt ; r.req_count ; r.id % 1000 ; r.id * 37 % 3600 ; {small} ;"
                "{small} ; -{small} ; 200 ; 1000 ; NULLIF(r.status, 200)",
    "small": "0 ; 1 ; 2 ; 3 ; 5 ; 7 ; 10",
    "shift": "0 ; 1 ; 2 ; 3 ; -1 ; -2",
    "int": "({int} + {int}) ; ({int} - {int}) ; {int_leaf} * {small} ; ({int} DIV {int}) ; ({int} % {int}) ; ({bool}) ;"
           "({number} DIV {decimal_leaf}) ; MOD({int}, {small}) ; ABS({int}) ; SIGN({number}) ; -({int}) ;"
           "CAST(ROUND({int}, {shift}) AS SIGNED) ; TRUNCATE({int}, {shift}) ;"
           "CAST({number} AS SIGNED) ; CAST({numeral} AS SIGNED) ;"
           "LENGTH({text}) ; CHAR_LENGTH({text}) ; INSTR({text}, {text}) ; LOCATE({ascii}, {text}, {int_leaf}) ;"
           "FIND_IN_SET({text}, 'web1,WEB2,,http') ; FIELD({text}, {text_leaf}, {text_leaf}) ; STRCMP({text}, {text}) ;"
           "(ASCII({text}) + 0) ; CAST(CRC32({text}) AS SIGNED) ;"
           "IF({bool}, {int}, {int}) ; IFNULL({int}, {int}) ; NULLIF({int}, {int}) ;"
           "GREATEST({int}, {int}) ; LEAST({int}, {int}, {int}) ; CASE {int} WHEN {int} THEN {int} ELSE {int} END ;"
           "{date_part}({datetime}) ; WEEK({datetime}, {small}) ; EXTRACT({unit} FROM {datetime}) ;"
           "TIMESTAMPDIFF({unit}, {datetime}, {datetime}) ; DATEDIFF({datetime}, {datetime}) ; HOUR({time}) ;"
           "EXTRACT({clock_unit} FROM {time}) ;"
           "UNIX_TIMESTAMP({datetime_leaf}) % 86400 ; TIME_TO_SEC({time}) ; CAST(ABS({int}) & 12 | 1 AS SIGNED) ;"
           "(SELECT COUNT(*) FROM timer x WHERE x.request_id = r.id AND x.value > {decimal_leaf}) ;"
           "(SELECT MAX(x.status) FROM request x WHERE x.hostname = r.hostname AND x.req_time < r.req_time)",
    "decimal_leaf": "0.5 ; 2.50 ; -1.25 ; 0.1 ; 100.0 ; 0.015 ; (r.status / 7) ; (r.timers_cnt * 1.5)",
    "decimal": "({int} / {int}) ; ({decimal} + {int}) ; ({decimal} - {decimal}) ; ({decimal} * {decimal_leaf}) ;"
               "({decimal} / {int_leaf}) ; ({int} / {decimal_leaf}) ; ({int} % {decimal_leaf}) ; ABS({decimal}) ;"
               "ROUND({decimal}, {shift}) ; TRUNCATE({decimal}, {shift}) ; ROUND({decimal}) ;"
               "FLOOR(r.status / {decimal_leaf}) ; CEIL(r.timers_cnt * {decimal_leaf}) ;"
               "CAST({number} AS DECIMAL(12, {small})) ; CAST({numeral} AS DECIMAL(10, 2)) ;"
               "IF({bool}, {decimal}, {int}) ; COALESCE({decimal}, {int}) ; GREATEST({decimal}, {int})",
    "real_leaf": "r.req_time ; r.req_time ; r.ru_utime ; r.doc_size ; 0.5e0 ; 2.5e0 ; 1e3 ; -1.5e-2",
    "real": "({real} + {number}) ; ({number} - {real}) ; ({real} * {int}) ; ({real} / {number}) ; ({numeral} + {int}) ;"
            "({real} % {small}) ; ROUND({real}, {shift}) ; ROUND({real}) ; TRUNCATE({real}, {shift}) ; FLOOR({real}) ;"
            "CEIL({real}) ; SQRT({number}) ; POW({int_leaf}, 2) ; LOG({number}) ; LOG10({number}) ; ABS({real}) ;"
            "CAST({number} AS DOUBLE) ; IF({bool}, {real}, {number}) ; COALESCE({real}, {int}) ;"
            "LEAST({real}, {number}) ; (SELECT SUM(x.value) FROM timer x WHERE x.request_id = r.id) ;"
            "(SELECT AVG(x.req_time) FROM request x WHERE x.script_name = r.script_name)",
    "number": "{int} ; {int} ; {decimal} ; {real}",
    "number_leaf": "{int_leaf} ; {decimal_leaf} ; {real_leaf}",
    "numeral": "'200' ; '0.5' ; ' 3' ; '12abc' ; '-1.5' ; '1e2' ; '' ; 'x' ; CONCAT(r.status)",
    "ascii": "'web' ; 'E' ; '/' ; '.' ; 'php' ; '1' ; 'api' ; ' '",
    "text_leaf": "r.hostname ; r.hostname ; r.script_name ; r.script_name ; r.server_name ; r.schema ; r.tags ;"
                 "{ascii} ; 'WEB1' ; 'web2  ' ; 'wéb3' ; '' ; '/Ünï.php' ; 'it''s' ; NULLIF(r.hostname, 'web1')",
    "text": "CONCAT({text}, {printable}) ; CONCAT_WS({ascii}, {text}, {printable}, {text}) ; LOWER({text}) ;"
            "UPPER({text}) ; LEFT({text}, {int}) ; RIGHT({text}, {int}) ; SUBSTRING({text}, {int}) ; REVERSE({text}) ;"
            "SUBSTR({text}, {shift}, {small}) ; SUBSTRING({text} FROM {small} FOR {small}) ; QUOTE({text}) ;"
            "SUBSTRING_INDEX({text}, {ascii}, {shift}) ; REPLACE({text}, {ascii}, {text_leaf}) ; TRIM({text}) ;"
            "TRIM(LEADING {ascii} FROM {text}) ; TRIM(TRAILING {ascii} FROM {text}) ; RTRIM({text}) ; HEX({text}) ;"
            "LPAD({printable}, {small}, {ascii}) ; RPAD({text}, {small}, {text_leaf}) ; REPEAT({text}, {shift}) ;"
            "INSERT({text}, {small}, {small}, {ascii}) ; ELT({int}, {text}, {text}) ; FORMAT({number}, {shift}) ;"
            "CAST({printable} AS CHAR) ; IF({bool}, {text}, {printable}) ; COALESCE({text}, {text}) ;"
            "CASE WHEN {bool} THEN {text} WHEN {bool} THEN {text} END ; DATE_FORMAT({datetime}, {date_pattern}) ;"
            "DAYNAME({datetime}) ; REGEXP_REPLACE({text}, '[0-9]+', '#') ; REGEXP_SUBSTR({text}, '[a-z]+')",
    "printable": "{text} ; {text} ; {int} ; {decimal} ; {real_leaf} ; {datetime} ; {time}",
    "printable_leaf": "{text_leaf} ; {int_leaf}",
    "datetime_leaf": "FROM_UNIXTIME(1798200000 + r.id) ; FROM_UNIXTIME(1767000000 + r.status * 40000) ;"
                     "FROM_UNIXTIME(1711000000 + r.id % 500 * 50000) ; CAST({moment} AS DATETIME)",
    "moment": "'2024-02-29 23:59:59' ; '2026-01-01' ; '2025-12-31T12:00:00' ; '2027-1-3 4:05:06' ; 20260615083000",
    "datetime": "({datetime} + INTERVAL {int_leaf} {unit}) ; DATE_SUB({datetime}, INTERVAL {small} {unit}) ;"
                "DATE_ADD({datetime}, INTERVAL '1:30' HOUR_MINUTE) ; DATE({datetime}) ; LAST_DAY({datetime}) ;"
                "TIMESTAMPADD({unit}, {shift}, {datetime}) ; CONVERT_TZ({datetime_leaf}, '+00:00', {zone}) ;"
                "IF({bool}, {datetime}, {datetime}) ; GREATEST({datetime}, {datetime}) ;"
                "LEAST({datetime}, '2026-06-15') ; STR_TO_DATE(DATE_FORMAT({datetime}, '%X%V %W'), '%X%V %W')",
    "time_leaf": "SEC_TO_TIME(r.status * 500) ; CAST('-12:30:05' AS TIME) ; TIME({datetime_leaf})",
    "time": "SEC_TO_TIME({int}) ; TIMEDIFF({datetime_leaf}, FROM_UNIXTIME(1767000000)) ;"
            "ADDTIME({time_leaf}, '1:02:03') ; MAKETIME({small}, {small}, {small})",
    "unit": "SECOND ; MINUTE ; HOUR ; DAY ; WEEK ; MONTH ; QUARTER ; YEAR",
    "clock_unit": "DAY ; HOUR ; SECOND ; DAY_HOUR ; HOUR_MINUTE ; DAY_SECOND",
    "date_part": "YEAR ; MONTH ; DAY ; HOUR ; MINUTE ; SECOND ; DAYOFWEEK ; WEEKDAY ; DAYOFYEAR ; QUARTER ; YEARWEEK",
    "date_pattern": "'%Y-%m-%d %H:%i' ; '%a %b %e, %y' ; '%W the %D of %M' ; '%r %j' ; '%x-%v %X-%V %U %u' ; '%l%p %T'",
    "zone": "'+05:30' ; '-08:00' ; 'Europe/Berlin'",
    "op": "= ; = ; <> ; < ; <= ; > ; >= ; <=>",
    "not": " ; NOT",
    "bool_leaf": "r.status {op} 200 ; r.req_time {op} 0.25 ; r.hostname {op} 'web2' ; r.timers_cnt > {small}",
    "bool": "{number} {op} {number} ; {int} {op} {int} ; {text} {op} {text} ; {number} {op} {numeral} ;"
            "BINARY {text_leaf} {op} {text} ; {text_leaf} COLLATE utf8mb4_bin {op} {text_leaf} ;"
            "{datetime} {op} {datetime} ; {datetime} {op} {moment} ; {time} {op} '10:00:00' ;"
            "{printable} IS {not} NULL ;"
            "{number} {not} BETWEEN {number} AND {number} ; {text} {not} BETWEEN {text_leaf} AND {text_leaf} ;"
            "{int} {not} IN (200, 404, {small}) ; {int} {not} IN ({int}, NULL, {decimal_leaf}) ;"
            "{int} {not} IN ('200', '2') ; {text} {not} IN ('web1', 'WEB3', {text_leaf}) ;"
            "(r.hostname, r.status) {not} IN (('web1', 200), ({text_leaf}, {int_leaf})) ;"
            "{text} {not} LIKE {like} ; {text} {not} REGEXP {regexp} ; ({bool} AND {bool}) ; ({bool} OR {bool}) ;"
            "({bool} AND {bool} OR {bool}) ; (({bool}) XOR ({bool})) ; (NOT ({bool})) ; ({number}) IS {not} TRUE ;"
            "{not} EXISTS (SELECT 1 FROM timer x WHERE x.request_id = r.id AND x.hit_count {op} {small}) ;"
            "{int_leaf} {not} IN (SELECT NULLIF(x.hit_count, {small}) FROM timer x WHERE x.value > {decimal_leaf}) ;"
            "r.script_name {not} IN (SELECT x.script_name FROM request x WHERE x.status = r.status AND x.id < r.id) ;"
            "r.req_time {order} {quantifier} (SELECT x.value FROM timer x WHERE x.request_id = r.id)",
    "rounded": "ROUND(r.req_time, 2) * 100 ; ROUND(r.req_time, 1) + ROUND(r.ru_utime, 1) ; TRUNCATE(r.req_time, 1) * 3",
    "quotient": "r.status / 7 ; r.timers_cnt / 70000 ; r.req_count / r.status ; NULLIF(r.timers_cnt / 3, 1)",
    "bound": "0.00002 ; 2e-5 ; 0.3 ; 0.3333 ; 0.6 ; 28.5714 ; 14 ; 55",
    "order": "< ; >= ; = ; <>",
    "quantifier": "ANY ; ALL",
    "like": "'web%' ; '%.PHP' ; '_eb_' ; '%e%e%' ; '/a%' ; '%\\\\_%' ; '%' ; 'web2' ; '%ü%' ;"
            "CONCAT('%', {ascii}, '%')",
    "regexp": "'^web[12]$' ; 'API|admin' ; '[[:digit:]]' ; '\\\\.php$' ; '^.{4}$' ; '(e.)+'",
    "value": "{int} ; {decimal} ; {real} ; {text} ; {text} ; {bool} ; {datetime} ; {time}",
    "key": "r.hostname ; r.script_name ; r.status ; r.status DIV 100 ; FLOOR(r.req_time * 2) ; LEFT(r.script_name, 4) ;"
           "NULLIF(r.status, 200) ; r.req_time > 0.25 ; r.timers_cnt / 2 ; DATE({datetime_leaf})",
    # MariaDB's grouped sum of quotients depends on its plan, as the manual says. An ungrouped one is in FORMS.
    "term": "{int} ; {real} ; {int} * 1.5 ; ROUND({decimal}, 2)",
    "aggregate": "COUNT(*) ; COUNT({value}) ; COUNT(DISTINCT {key}) ; COUNT(DISTINCT {key}, {key}) ; SUM({term}) ;"
                 "SUM({bool}) ; AVG({term}) ; SUM(DISTINCT {int}) ; AVG(DISTINCT {int_leaf}) ; MIN({value}) ;"
                 "MAX({value}) ; STDDEV({int_leaf}) ; VAR_SAMP({real_leaf}) ; SUM({int}) / COUNT(*) ;"
                 "ROUND(AVG({int}), {small}) ; SUM({real}) / SUM({int_leaf}) ; BIT_OR(r.status) ;"
                 "GROUP_CONCAT(DISTINCT r.status ORDER BY r.status DESC) ;"
                 "GROUP_CONCAT({printable_leaf} ORDER BY r.id SEPARATOR {ascii})",
    "joined": "request r JOIN timer t ON t.request_id = r.id ; timer t, request r ;"
              "request r LEFT JOIN timer t ON t.request_id = r.id AND t.value > {decimal_leaf} ;"
              "timer t RIGHT JOIN request r ON r.id = t.request_id AND {bool_leaf} ;"
              "tag g JOIN timertag tt ON tt.tag_id = g.id JOIN timer t ON t.id = tt.timer_id AND g.name = 'server'"
              " JOIN request r ON r.id = t.request_id ;"
              "request r LEFT JOIN (SELECT hostname, COUNT(*) AS id, MAX(req_time) AS value, MIN(id) AS request_id"
              " FROM request WHERE status > 200 GROUP BY hostname) t ON t.hostname = r.hostname",
    "link": "t.request_id = r.id ; t.request_id = r.id ; (t.request_id = r.id OR t.id IS NULL)",
    "window": "ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY r.req_time, r.id) ; RANK() OVER (ORDER BY {key}) ;"
              "DENSE_RANK() OVER (ORDER BY {key} DESC) ; SUM({real_leaf}) OVER (PARTITION BY {key}) ;"
              "AVG({int_leaf}) OVER (ORDER BY {key}) ; LAG({int_leaf}) OVER (PARTITION BY {key} ORDER BY r.id) ;"
              "NTILE(7) OVER (ORDER BY r.id) ; COUNT(*) OVER () ;"
              "MAX({int_leaf}) OVER (ORDER BY r.id ROWS BETWEEN {small} PRECEDING AND {small} FOLLOWING) ;"
              "SUM(r.status) OVER (PARTITION BY {key} ORDER BY r.id ROWS UNBOUNDED PRECEDING) ;"
              "FIRST_VALUE(r.id) OVER (ORDER BY r.id ROWS {small} PRECEDING)",
    "direction": " ; ASC ; DESC",
    "limit": " ; LIMIT {small} ; LIMIT 3, 20 ; LIMIT 5 OFFSET {small}",
    "all": " ; ALL",
}


@dataclass(frozen=True)
class Form:
    template: str
    ordered: bool = True  # Its ORDER BY leaves no ties.
    merges: bool = False  # It gives any one of several texts that compare equal.


FORMS = [
    *[Form("SELECT {value}, {value} AS v FROM request r ORDER BY r.id")] * 4,
    Form("SELECT r.id, {value} FROM request r WHERE {bool} ORDER BY r.id {direction} {limit}"),
    Form("SELECT r.id FROM request r WHERE {bool} AND {bool} ORDER BY {key} {direction}, r.id {limit}"),
    Form("SELECT r.id, {key} k FROM request r ORDER BY k {direction}, {text}, 1 {limit}"),
    Form("SELECT {aggregate}, {aggregate} FROM request r WHERE {bool}", merges=True),
    Form("SELECT {key} AS k, {aggregate}, {aggregate} FROM request r GROUP BY k ORDER BY k {direction} {limit}",
         merges=True),
    Form("SELECT {key} AS a, {key} AS b, COUNT(*) n, {aggregate} FROM request r WHERE {bool} GROUP BY 1, 2"
         " HAVING n {op} {small} OR MAX(r.status) > 200 ORDER BY n DESC, a, b", merges=True),
    Form("SELECT r.status, r.schema, COUNT(*), SUM({term}) FROM request r GROUP BY r.status, r.schema WITH ROLLUP"),
    Form("SELECT DISTINCT {key}, {key} FROM request r WHERE {bool}", ordered=False, merges=True),
    Form("SELECT r.id, t.id, t.value, {value} FROM {joined} WHERE {link} AND {bool} ORDER BY r.id, t.id {limit}"),
    Form("SELECT {key} AS k, COUNT(t.id), SUM(t.value), {aggregate} FROM {joined} WHERE {link} GROUP BY k ORDER BY k",
         merges=True),
    Form("SELECT {number} AS n, {text} AS s FROM request r WHERE {bool} UNION ALL SELECT {int}, {printable_leaf}"
         " FROM request r WHERE {bool}", ordered=False),
    Form("SELECT {key} AS k FROM request r WHERE {bool} UNION {all} SELECT NULL ORDER BY 1 {direction} {limit}",
         merges=True),
    Form("SELECT MAX(d.n), AVG(d.n), COUNT(d.k) FROM (SELECT {key} AS k, SUM({int}) AS n FROM request r GROUP BY k) d"),
    Form("SELECT r.id, {window} AS w FROM request r WHERE {bool} ORDER BY r.id"),
    Form("SELECT FLOOR({decimal}), CEIL({decimal}), ROUND({int}, -{small}), CRC32({text}) FROM request r"
         " ORDER BY r.id"),
    Form("SELECT {decimal_leaf} % {decimal}, {decimal_leaf} * {decimal}, {number} DIV {number} FROM request r"
         " ORDER BY r.id"),
    Form("SELECT {rounded} {op} {bound}, {quotient} {op} {bound}, {quotient} BETWEEN {bound} AND {bound},"
         " {quotient} IN ({bound}, {bound}), {quotient} {op} {rounded} FROM request r ORDER BY r.id"),
    Form("SELECT SUM({quotient}), AVG({quotient}), MAX({int_leaf} / 7) * 7, MIN({int_leaf} / 3) * 3 FROM request r"
         " WHERE {bool}"),
    Form("WITH d AS (SELECT r.id, {quotient} AS q FROM request r WHERE {bool}) SELECT q, q * 700 FROM D ORDER BY id"),
    Form("SELECT q * 700 FROM (SELECT r.id, {quotient} AS q FROM request r ORDER BY r.id {limit}) d ORDER BY id"),
    Form("SELECT r.id, -r.status AS status, RANK() OVER (PARTITION BY {key} ORDER BY status {direction})"
         " FROM request r ORDER BY status, r.id"),
    Form("SELECT lower(script_name), r.status DIV 100, {aggregate} FROM request r"
         " GROUP BY LOWER( r.script_name ), status div 100 WITH ROLLUP", merges=True),
]


def expand(template: str, depth: int, dice: random.Random, grammar: Mapping[str, str] = GRAMMAR) -> str:
    def choose(match: re.Match[str]) -> str:
        kind = match[1]
        nests = f"{kind}_leaf" in grammar
        if nests and (depth <= 0 or dice.random() < 0.15):
            kind += "_leaf"
        choice = dice.choice(grammar[kind].split(";")).strip()
        is_alias = kind in ("number", "printable")
        return expand(choice, depth - (nests and not is_alias), dice, grammar)

    return re.sub(r"\{([a-z_]+)\}", choose, template)


def statements(count: int, seed: int) -> Iterator[tuple[str, Form]]:
    dice = random.Random(seed)
    for _ in range(count):
        form = dice.choice(FORMS)
        yield expand(form.template, dice.choice([1, 2, 2, 3]), dice), form
