"""Small PDF files, written object by object."""

import zlib
from hashlib import md5

from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher

_PADDING = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")
_OWNER, _ID = bytes(range(32)), bytes(16)
WHOLE_PAGE_PICTURE, LOGO = b"q 600 0 0 780 0 0 cm /Picture Do Q ", b"q 50 0 0 50 0 0 cm /Picture Do Q "


def lines(*texts):
    """The content of a page that shows these lines."""
    return b"BT /Font 12 Tf 14 TL 50 700 Td " + b"".join(b"(%s) Tj T* " % text.encode() for text in texts) + b"ET "


def pdf(*pages, title=None, links=(), password=None, picture=b"\x80", is_deflated=False, characters=None):
    """`pages` are contents, and each has the `links` over its first line. `characters` maps letters to UTF-16 in hex.

    With a `password`, which may be empty, the streams are encrypted by revision 2 of the standard security handler.
    """
    key = password is not None and md5((password + _PADDING)[:32] + _OWNER + b"\xfc\xff\xff\xff" + _ID).digest()[:5]
    objects = []

    def add(body):
        objects.append(body)
        return b"%d 0 R" % len(objects)

    def add_stream(entries, data):
        if key:
            data = _rc4(md5(key + (len(objects) + 1).to_bytes(5, "little")).digest()[:10], data)
        return add(b"<<%s/Length %d>>stream\n%s\nendstream" % (entries, len(data), data))

    add(b"<</Type/Catalog/Pages 2 0 R>>")
    add(None)
    font = b"/Type/Font/Subtype/Type1/BaseFont/Helvetica"
    if characters:
        pairs = "".join(f"<{ord(letter):02x}> <{code}>\n" for letter, code in characters.items()).encode()
        font += b"/ToUnicode " + add_stream(b"", b"%d beginbfchar\n%sendbfchar" % (len(characters), pairs))
    image = add_stream(b"/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8", picture)
    notes = b"".join(b"<</Subtype/Link/Rect[40 698 500 712]/A<</S/URI/URI(%s)>>>>" % url.encode() for url in links)
    shared = b"/Resources<</Font<</Font<<%s>>>>/XObject<</Picture %s>>>>/Annots[%s]" % (font, image, notes)
    contents = [add_stream(b"/Filter/FlateDecode" if is_deflated else b"", page) for page in pages]
    kids = [add(b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]%s/Contents %s>>" % (shared, c)) for c in contents]
    objects[1] = b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(kids), b" ".join(kids))
    trailer = b"/Root 1 0 R/ID[<%s><%s>]" % (_hex(_ID), _hex(_ID))
    if title:
        trailer += b"/Info " + add(b"<</Title<feff%s>>>" % _hex(title.encode("utf-16-be", "surrogatepass")))
    if key:
        user = _hex(_rc4(key, _PADDING))
        trailer += b"/Encrypt " + add(b"<</Filter/Standard/V 1/R 2/P -4/O<%s>/U<%s>>>" % (_hex(_OWNER), user))
    return _file(objects, trailer)


def deflated_spaces(mebibytes):
    """A stream that inflates to that size. After a full flush each block stands alone, so one can be repeated."""
    packer = zlib.compressobj(9)
    first, block = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (mebibytes - 1)


def _file(objects, trailer):
    body, table = bytearray(b"%PDF-1.4\n"), [b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)]
    for number, each in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(body))
        body += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    end = b"trailer\n<</Size %d%s>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, trailer, len(body))
    return bytes(body) + b"".join(table) + end


def _hex(data):
    return data.hex().encode()


def _rc4(key, data):
    return Cipher(ARC4(key), None).encryptor().update(data)
