"""Seed lists are read as people save them, and an ambiguous one is reported or refused."""

import gzip
import re

import pytest

from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.lists.seed_files import read_text_list
from raycrawl.web.http.masking import Masking

CLEAN = "a.test\nhttp://b.test/x,y\n"
EXPECTED = [("https://a.test/", True), ("http://b.test/x,y", False)]


@pytest.fixture
def read(tmp_path):
    def read_saved(content, column=None):
        warnings, path = [], tmp_path / "seeds"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = [
            row
            for batch in read_text_list(str(path), warnings.append, column, Masking(Job()))
            for row in batch.to_pylist()
        ]
        return [(row["url"], row["_bare"]) for row in rows if row["url"]], warnings

    return read_saved


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode("utf-8-sig")),
        b"# caf\xe9\n\n  A.TEST  # mine\n\t\nhttp://b.test/x,y#top",
        '1,a.test\n2,"http://b.test/x,y"\n',
        'Rank,Domain,Share\n1,a.test,0.5\n,,\n2,"http://b.test/x,y",0.25\n',
        'rank,domain\n#N/A,a.test\n#DIV/0!,"http://b.test/x,y"\n',
        "sep=;\nrank;domain\n1;a.test\n2;http://b.test/x,y\n",
        "rank\tsite\n1\ta.test\n2\thttp://b.test/x,y\n",
        "1 a.test\n2 http://b.test/x,y\n",
        'name,start_url\nNode.js,a.test\nB,"http://b.test/x,y"\n',
        'url\n"a.test"\n"http://b.test/x,y"\n',
    ],
)
def test_lists_as_people_save_them(read, content):
    assert read(content) == (EXPECTED, [])


@pytest.mark.parametrize(
    "line", ["ftp://c.test/", "see c.test for more", "17", "3.5", "me@c.test", "http://", "word", "c.test" * 20_000]
)
def test_a_bad_line_is_named_and_skipped(read, line):
    seeds, (warning,) = read(f"a.test\n\n{line}\nhttp://b.test/x,y")
    assert seeds == EXPECTED
    assert "line 3 " in warning


def test_addresses_ports_and_paths_need_no_scheme(read):
    seeds, _ = read("127.0.0.1:8000\nlocalhost:81/x\n[::1]\nmünchen.test/p")
    expected = ["127.0.0.1:8000/", "localhost:81/x", "[::1]/", "xn--mnchen-3ya.test/p"]
    assert seeds == [(f"https://{rest}", True) for rest in expected]


@pytest.mark.parametrize(
    ("content", "cause"), [(gzip.compress(CLEAN.encode())[:-9], "cannot read"), (b"PK\x03\x04...", "zip archive")]
)
def test_a_file_that_is_no_list(read, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


A, B = "https://a.test/", "https://b.test/"


@pytest.mark.parametrize(
    ("content", "urls"),
    [
        (f"{A},1\n{B},2\n", [A, B]),
        (f"{A},1\n", [A]),
        (f"{A}x;Alpha\n{B}y;Beta Books\n", [f"{A}x", f"{B}y"]),
        (f"{A}x;1,5\n{B};2,5\n", [f"{A}x", B]),
        (f"{A}x,Alpha;Beta\n{B},Gamma;Delta\n", [f"{A}x", B]),
        (f"{A}x,y\tAlpha\n{B}x,z\tBeta\n", [f"{A}x,y", f"{B}x,z"]),
        ("https://a.test,me@c.test\nhttps://b.test,me@c.test\n", [A, B]),
        (f"{A} Alpha Books\n{B} Beta, Inc.\n", [A, B]),
        (f"{A},1\n{B}\n", [f"{A},1", B]),
        (f"{A}Paris,_Texas\n{A}Rome,%20Georgia\n", [f"{A}Paris,_Texas", f"{A}Rome,%20Georgia"]),
        (f"url,notes\n{A}\n{B}\n{A}x,mine\n", [A, B, f"{A}x"]),
        (f"sep=,\n{A}x,1\n", [f"{A}x"]),
        (f"{A};jsessionid=1\n{B}x;v=2\n", [f"{A};jsessionid=1", f"{B}x;v=2"]),
        (f"url\n{A}x,y\n{B}x,z\n", [f"{A}x,y", f"{B}x,z"]),
        (f'"{A}x,y"\n"{B}my file"\n', [f"{A}x,y", f"{B}my%20file"]),
        (f"a.test # one, two\n{B}x,y\n", [A, f"{B}x,y"]),
        ("name,homepage\nNode.js,a.test\nBooking.com,b.test\n", [A, B]),
        ("Alpha,a.test\nBooking.com,b.test\n", [A, B]),
        ("address,company_website\nSt.Louis,a.test\n1 Main St,b.test\n", [A, B]),
        ("a.test,192.0.2.1\nb.test,192.0.2.2\n", [A, B]),
        ("#\tmine\n#\tc.test\n1\ta.test\n", [A]),
        (f"Sites\n{A}x,1\n{B},2\n", [f"{A}x", B]),
        ("Node.js,a.test\nVue.js,b.test\n", [A, B]),
        (f"name,website,linkedin_url\nAlpha,a.test,{B}alpha\n", [A]),
        (f"#,Image URL,Web Site\n1,{B}logo.png,a.test\n", [A]),
        (f"domain,url\na.test,{A}x\n", [f"{A}x"]),
        (f"id,page.url\n1,{A}\n", [A]),
        (f'url,notes\n{A},"See ""this"":\n\n# and\nhttps://c.test/,too"\n{B},\n', [A, B]),
        ("rank,domain\n1,a.test\nrank,domain\n2,b.test\n", [A, B]),
        (f"| Name | URL |\n|---|---|\n| Node.js | {A} |\n", [A]),
        ("1,a.test\r\n2,b.test\r\n", [A, B]),
        ("origin,rank\nhttps://a.test,1000\nhttps://b.test,1000\n", [A, B]),
        (
            "GlobalRank,TldRank,Domain,TLD,RefSubNets,RefIPs,IDN_Domain,IDN_TLD\n1,1,a.test,test,9,9,a.test,test\n",
            [A],
        ),
    ],
)
def test_the_delimiter_and_the_column_are_chosen_for_the_whole_file(read, content, urls):
    seeds, warnings = read(content)
    assert ([url for url, _ in seeds], warnings) == (urls, [])


@pytest.mark.parametrize(
    ("content", "urls", "message"),
    [
        ("name;url\nCafé;a.test\n# né\nMüller;b.test\n".encode("cp1252"), [A, B], "line 2 has a cell that is in"),
        (b"a.test\n" + "пример.test".encode("cp1251"), [A], "line 2 is in another encoding than UTF-8"),
        ("Node.js,пример.рф\n".encode("cp1251"), [], "line 1 is in another encoding than UTF-8"),
        (f"{A}\n{B}café\n".encode("cp1252"), [A], "line 2 is in another encoding than UTF-8"),
        (f"{A}\n{B}x Beta Books\n", [A], "line 2 has a space"),
        (f"{A}\n{A}\n{B} {A}\n", [A, A], "line 3 has a space"),
        ("name,homepage\nNode.js,\nAlpha,a.test\n", [A], "line 2 holds no HTTP.* in column 2"),
        ("name,homepage\nAlpha,a.test\nNode.js\nBeta,b.test\n", [A, B], "line 3 holds no"),
        (f"name,website,linkedin_url\nAlpha,a.test,\nBeta,,{B}beta\n", [A], "line 3 holds no"),
        ("name,homepage\nAlpha,a.test\nBeta,Node.js,b.test\n", [A], "line 3 has more cells"),
        (f"1,a.test\n2,{B}x,y\n3,b.test\n", [A, B], "line 2 has more cells"),
        (f'name,url\n"Two\nlines",a.test\nGamma,"{B}x\ny"\n', [A], "line 4 "),
        ('1,a.test\n2,"oops\n3,b.test\n', [A, B], "line 2 holds no"),
        (f"{A}x;Alpha\n{B}y;Beta\n", [f"{A}x", f"{B}y"], "up to its first ';'"),
        (f"{A}x,y\n", [f"{A}x,y"], "read as one URL"),
        (f"{A}x,y\n{A}x,z\n{B}\n", [f"{A}x,y", f"{A}x,z", B], "read as one URL"),
        ("Name,Webseite\nNode.js,a.test\n", [A], "line 1 holds no"),
    ],
)
def test_what_cannot_be_known_is_reported(read, content, urls, message):
    seeds, (warning,) = read(content)
    assert [url for url, _ in seeds] == urls
    assert re.search(message, warning)


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        (f"name,shop_url,linkedin_url\nAlpha,{A},{B}\n", None, r"column 2 \('shop_url'\) or 3 .* seeds_column"),
        (f"name,website,linkedin_url\nAlpha,,{B}\n", None, "column 2 .* or 3"),
        ("a.test,b.test\n", None, "column 1 .* or 2"),
        (f"{A}?ids=1,2\n{B}?ids=3,4\n", None, "line 1, like most, may be one URL or columns"),
        ("name,url\nAlpha,a.test\n", "site", "no column has that heading.*'name,url'"),
        ("url,url\na.test,b.test\n", "url", "2 columns are headed"),
        (bytes.fromhex("d0cf11e0a1b11ae1"), None, "is a spreadsheet"),
        ("1,a.test\n", "3", "has 2 columns"),
        (CLEAN.encode("utf-16-le"), None, "UTF-16 without a byte order mark"),
    ],
)
def test_an_ambiguous_file_is_refused(read, content, column, message):
    with pytest.raises(BadInput, match=message):
        read(content, column)


@pytest.mark.parametrize(
    ("content", "column", "url"),
    [
        (f"name,website,linkedin_url\nAlpha,a.test,{B}\n", "linkedin_url", B),
        (f"name,website,linkedin_url\nAlpha,a.test,{B}\n", "3", B),
        (f"Firma;Größe;Eigene Seite;Quelle\nAlpha;3;a.test;{B}\n", "eigene seite", A),
        (f"Firma;Seite;Quelle\nAlpha;a.test;{B}\n", "2", A),
        ("company.name,company.website\nBooking.com,a.test\n", "company.website", A),
        (",kind,website\n0,website,a.test\n", "website", A),
        ("Source,b.test\nname,website\nAlpha,a.test\n", "website", A),
        ("a.test,b.test\n", "2", B),
        (f"{A}?id=1,Alpha\n", "1", f"{A}?id=1"),
        (f"{A}x Alpha Books\n", "1", f"{A}x"),
    ],
)
def test_seeds_column_names_the_column(read, content, column, url):
    assert [found for found, _ in read(content, column)[0]] == [url]


def test_a_plain_list_needs_no_column_even_if_the_crawl_has_one(read):
    seeds, (warning,) = read(CLEAN, "website")
    assert seeds == EXPECTED
    assert "'website' is not used" in warning
