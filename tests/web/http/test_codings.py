import gzip
import io
import tracemalloc
import zlib
from contextlib import suppress

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from raycrawl.web.http.codings import BadCompression, decompress

B = b"<a href=/ok>k</a>"
CODINGS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.ZstdCompressor(write_content_size=False).compress),
    ("GZIP, zstd", lambda data: zstandard.compress(gzip.compress(data))),
]


@pytest.mark.parametrize(("name", "compress"), CODINGS)
def test_each_coding_whole_and_cut_short(name, compress):
    assert decompress(compress(B), name, len(B)) == B
    with pytest.raises(BadCompression):
        decompress(compress(B)[:-11], name, 1000)


@pytest.mark.parametrize(("name", "compress"), CODINGS)
def test_a_bomb_is_never_unpacked(name, compress):
    bomb = compress(bytes(50_000_000))
    tracemalloc.start()
    body = decompress(bomb, name, 100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert body == bytes(100_001)
    assert peak < 5_000_000


def test_sloppy_codings():
    assert decompress(B, "br", 99) == decompress(B, "zstd", 99) == decompress(B, "deflate", 99) == B
    assert decompress(gzip.compress(B), "deflate", 99) == decompress(zlib.compress(B)[:-4], "deflate", 99) == B
    assert (
        decompress(gzip.compress(B)[:-8], "gzip", 99) == decompress(gzip.compress(B)[:-8] + bytes(8), "gzip", 99) == B
    )
    named = io.BytesIO()
    with gzip.GzipFile("page.html", "wb", fileobj=named) as file:
        file.write(B)
    assert decompress(named.getvalue(), "x-gzip", 99) == B
    assert decompress(B, "UTF-8", 99) == decompress(B, "gzip", 99) == B
    assert decompress(gzip.compress(B) + gzip.compress(B) + b"\n<!-- cached -->", "gzip", 99) == B + B


@given(st.sampled_from(CODINGS), st.binary(max_size=300), st.integers(0, 400), st.binary(max_size=4), st.booleans())
def test_damaged_input_gives_bounded_bytes_or_a_named_error(coding, body, place, damage, whole):
    name, compress = coding
    packed = compress(body * 20)
    assert decompress(packed, name, 6000) == body * 20
    with suppress(BadCompression):
        assert len(decompress(packed[:place] + damage + packed[place + 2 :], name, 500, whole=whole)) <= 501
