import gzip
import tracemalloc
import zlib

import brotli
import pytest
import zstandard

from raycrawl.web.codings import BadCompression, decompress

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
        decompress(compress(B)[:-5], name, 1000)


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
    assert decompress(B, "UTF-8", 99) == decompress(B, "gzip", 99) == B
    assert decompress(gzip.compress(B) + gzip.compress(B) + b"\n<!-- cached -->", "gzip", 99) == B + B
