"""The value of --log-format, as people paste it."""

import pytest
import re2

from raycrawl import BadInput
from raycrawl.analysis.logs.reading.format_strings import compile_format

TIME = "01/Mar/2026:00:00:00 +0000"
REQUEST = "GET /a HTTP/1.1"


@pytest.mark.parametrize(
    "given",
    [
        '%h %t "%r" %>s',
        r"%h %t \"%r\" %>s\n",
        r'"%h %t \"%r\" %>s"',
        r'  LogFormat "%h %t \"%r\" %>s" mine',
        r'CustomLog "|/bin/rotatelogs /logs/%Y.log 86400" "%h %t \"%r\" %>s" env=!quiet',
        '%{c}a %{begin}t "%r" %!200,304s',
        '$remote_addr [$time_local] "$request" $status',
        """'$remote_addr [$time_local] '\r\n  '"$request" $status';""",
        """main escape=default '$remote_addr [$time_local] "$request" $status'""",
        r'"$remote_addr [$time_local] " "\"$request\" ${status}"',
        """# Main\nlog_format main '$remote_addr [$time_local] ' # it's "long"\n '"$request" $status'; # End""",
    ],
)
def test_each_spelling_of_a_format_splits_its_line(given):
    address, time, request, status = re2.match(compile_format(given).pattern, f'::1 [{TIME}] "{REQUEST}" 200').groups()
    assert (address, time.strip("[]"), request, status) == ("::1", TIME, REQUEST, "200")


@pytest.mark.parametrize(
    ("given", "values", "line"),
    [
        ('"$remote_addr" "$time_local" "$request" "$status"', ["::1", TIME, REQUEST, "200"], '"{}" "{}" "{}" "{}"'),
        (
            "%h %u %t %r %s %{User-Agent}i %D",
            ["::1", f"[{TIME}]", REQUEST, "200", "a (b) 1"],
            "{} Jo Ann {} {} {} {} 17",
        ),
        ("%h - %u %{sec}t %U%q %s 100%%", ["::1", "1772323200", "/a", "?b", "200"], "{} - Jo {} {}{} {} 100%"),
        ("$remote_addr,$msec,$uri$is_args$args,$status", ["::1", "1.000", "/a,b", "c", "200"], "{},{},{}?{},{}"),
        ("$remote_addr;$msec;$request_uri;$status", ["::1", "1.000", "/a;b", "200"], "{};{};{};{}"),
        ("$remote_addr $msec $uri $status $empty", ["::1", "1.000", "/a", "200"], "{} {} {} {}"),
        ("$http_x_forwarded_for $msec $uri $status", ["::1, 10.0.0.1", "1.000", "/a", "200"], "{} {} {} {}"),
    ],
)
def test_values_end_where_they_should(given, values, line):
    assert list(re2.match(compile_format(given).pattern, line.format(*values)).groups()) == values


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("combined", "no field such as %h"),
        (' -  [] ""  ', "so that the shell keeps each"),
        ('%h "%r" %b', r"lacks the time \(%t or \$time_local\) and the status"),
        ("%h %{%H:%M}t %r %s", "lacks the time"),
        ("%h %{%j}t %r %s", "%j is not supported"),
        ("$my_address $msec $request $status", "lacks the client's address"),
        ("%h %t %r %s %b%D", "ambiguous: nothing separates %b from %D"),
        ("$remote_addr $msec $uri $status $http_user_agent $http_cookie", r"ambiguous: both \$http_user_agent and"),
        ("%h %d %r %s", "%d, which is not a directive"),
        ("log_format main '$remote_addr $status;", "quote that is not closed"),
        ('LogFormat "%h" a\nLogFormat "%t" b', "several formats"),
        ("%h \udce9 %t", "not UTF-8"),
        ("%h " * 4000, "longer than"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_format_is_refused_with_its_cause(given, cause):
    with pytest.raises(BadInput, match=cause):
        compile_format(given)
