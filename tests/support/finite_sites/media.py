"""Galleries and readers, whose content is a picture, an embedded file or one line."""

from tests.support.finite_sites.pages import (
    ARABIC,
    CHINESE,
    FRENCH,
    GERMAN,
    JAPANESE,
    RUSSIAN,
    THAI,
    FiniteSite,
    Layout,
    days,
    token,
)


def gallery_by_query():
    """The picture's URL differs only in a number that the page's URL has too."""
    bodies = {
        f"/displayimage.php?album=3&pid={n}": f'<img src="/getimage.php?id={n}&amp;size=full" alt="">'
        for n in range(5200, 5360)
    }
    return Layout("Fotoalbum", GERMAN).chain_site(bodies)


def gallery_by_srcset():
    bodies = {}
    for n in range(160):
        sources = ", ".join(f"/cdn/{token(n)}-{width}.webp {width}w" for width in (640, 1280))
        bodies[f"/p/{token(('post', n), 11)}/"] = (
            f'<picture><source srcset="{sources}"><img src="/blank.gif"></picture>'
        )
    return Layout("Portfolio").chain_site(bodies)


def lazy_manga():
    """Every picture has the same placeholder until a script loads it."""
    bodies = {}
    for chapter in range(1, 11):
        for page in range(1, 19):
            picture = f'<img class="lazy" src="/loading.gif" data-src="/m/{token((chapter, page))}.jpg">'
            bodies[f"/viewer?title=88&chapter={chapter}&page={page}"] = f"<h1>第{chapter}話</h1>{picture}"
    return Layout("まんが", JAPANESE).chain_site(bodies)


def gallery_by_background():
    bodies = {
        f"/diaporama/vue-{n}": f'<div class="vue" style="background-image: url(\'/f/DSC_{3100 + 3 * n}.jpg\')"></div>'
        for n in range(160)
    }
    return Layout("Diaporama", FRENCH).chain_site(bodies)


def gallery_by_og_image():
    """A script draws the picture, which only the head names."""
    heads = {
        f"/shot/{token(n, 24)}": f'<meta property="og:image" content="http://a.test/og/{token(-n - 1)}.png">'
        for n in range(160)
    }
    return Layout("รูปภาพ", THAI).chain_site(dict.fromkeys(heads, '<div id="app"></div>'), heads)


def daily_comic():
    """The strip's file is named for the date in the page's URL."""
    bodies = {f"/strip/{day}": f'<h1>{day:%B %d, %Y}</h1><img src="/strips/{day:%Y%m%d}.gif">' for day in days(200)}
    return Layout("The Daily Strip", boilerplate=100).chain_site(bodies)


def poem_by_the_line():
    """Every eighth line is the refrain."""
    bodies = {}
    for n in range(1, 181):
        line = CHINESE.words(n if n % 8 else "refrain", 2)
        bodies[f"/shi/read?book=12&line={n}"] = f"<blockquote>{line}</blockquote><small>{n} / 180</small>"
    return Layout("古诗", CHINESE, boilerplate=150).chain_site(bodies)


def scans_in_an_iframe():
    """The framed files are real pages too."""
    bodies, scans = {}, {}
    for n in range(1, 151):
        bodies[f"/fond/12/delo/340/list/{n}"] = f'<iframe src="/scans/{token(n, 12)}.pdf"></iframe>'
        scans[f"/scans/{token(n, 12)}.pdf"] = (200, {"content-type": "application/pdf"}, f"%PDF-1.4\n{token(n, 64)}")
    return FiniteSite(Layout("Архив", RUSSIAN).chain_site(bodies).responses | scans)


def scans_in_an_object():
    bodies = {
        f"/ms/view?id=771&folio={n // 2 + 1}{'rv'[n % 2]}": f'<object data="/iiif/{90_412 + n}/full.jp2"></object>'
        for n in range(160)
    }
    return Layout("المخطوطات", ARABIC).chain_site(bodies)


SITES = [
    gallery_by_query,
    gallery_by_srcset,
    lazy_manga,
    gallery_by_background,
    gallery_by_og_image,
    daily_comic,
    poem_by_the_line,
    scans_in_an_iframe,
    scans_in_an_object,
]
