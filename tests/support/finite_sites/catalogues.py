"""Forums, shops and lists, in which real pages lie among copies and dull pages."""

import random
from urllib.parse import quote

from tests.support.finite_sites.pages import (
    ENGLISH,
    FRENCH,
    GERMAN,
    HINDI,
    JAPANESE,
    RUSSIAN,
    FiniteSite,
    Layout,
    link,
    table,
    token,
)


def forum():
    """Sort, quote and print links give copies. `start` gives new posts, but only in the few long topics."""
    layout, real, copies = Layout("Форум", RUSSIAN), {}, {}
    for start in range(0, 80, 10):
        path = f"/viewforum.php?f=2&start={start}"
        topics = [link(f"/viewtopic.php?f=2&t={t}&start=0", RUSSIAN.words(t, 3)) for t in range(start, start + 10)]
        controls = link(f"{path}&sd=a", "Сортировка")
        controls += "".join(link(f"/viewforum.php?f=2&start={n}", n // 10 + 1) for n in range(0, 80, 10))
        real[path] = layout.page("<br>".join(topics) + controls)
        copies[f"{path}&sd=a"] = layout.page("<br>".join(reversed(topics)) + controls)
    for topic in range(80):
        starts, title = range(0, 36 if topic % 13 == 12 else 3, 3), RUSSIAN.words(topic, 3)
        for start in starts:
            path = f"/viewtopic.php?f=2&t={topic}&start={start}"
            reply = f"/posting.php?mode=quote&p={topic * 100 + start}"
            posts = [f"<p>{RUSSIAN.words((topic, n), 1 + (topic + n) % 12)}</p>" for n in range(start, start + 3)]
            controls = link(reply, "Цитата") + link(f"{path}&view=print", "Печать")
            if start + 3 in starts:
                controls += link(f"/viewtopic.php?f=2&t={topic}&start={start + 3}", RUSSIAN.next)
            real[path] = layout.page("".join(posts) + controls, title=title)
            copies[f"{path}&view=print"] = f'<meta charset="utf-8"><title>{title}</title><body>{"".join(posts)}</body>'
            copies[reply] = layout.page("<p>Войдите, чтобы ответить.</p>")
    return FiniteSite(layout.home("/viewforum.php?f=2&start=0") | real, copies)


def counting_thread():
    """A forum game in which each post is the next number."""
    bodies = {}
    for page in range(1, 161):
        posts = [(("mika", "jo", "sam")[n % 3], n) for n in range(4 * page - 3, 4 * page + 1)]
        bodies[f"/threads/count-to-a-million.4471/page-{page}"] = table(posts)
    return Layout("Forum games").chain_site(bodies)


def shoe_sizes():
    """A size changes only which button is selected, and one digit of stock."""
    layout, chance, pages = Layout("Schuhhaus", GERMAN), random.Random(1), {}
    for model in range(25):
        paths = {size: f"/schuh/{model}?groesse={size}" for size in range(38, 46)}
        text = f"<p>{GERMAN.words(model, 70)}</p><p>{59 + model},95 €</p>"
        for size, path in paths.items():
            buttons = "".join(f"<b>{n}</b>" if n == size else link(other, n) for n, other in paths.items())
            pages[path] = layout.page(f"{text}{buttons}<p>Noch {chance.randint(1, 4)} Paar</p>")
    return FiniteSite(layout.home(*(f"/schuh/{model}?groesse=38" for model in range(25))) | pages)


def colour_for_a_few_products():
    """Every product has colour links, but only one in ten, and none of the first 30, comes in several colours."""
    layout, real, copies, bodies = Layout("雑貨店", JAPANESE), {}, {}, {}
    for n in range(100):
        colours = {f"/item?id={n}&color={colour}": colour for colour in ("red", "blue")}
        text = f"<p>{JAPANESE.words(n, 30)}</p>" + "".join(link(*each) for each in colours.items())
        real[f"/item?id={n}"] = layout.page(f'{text}<img src="/i/{token(n)}.jpg">')
        for path in colours:
            if n > 30 and n % 10 == 7:
                real[path] = layout.page(f'{text}<img src="/i/{token(path)}.jpg">')
            else:
                copies[path] = real[f"/item?id={n}"]
        listing = f"/items?page={n // 10}"
        bodies[listing] = bodies.get(listing, "") + link(f"/item?id={n}", JAPANESE.words(n, 2))
    return FiniteSite(layout.chain_site(bodies).responses | real, copies)


def one_tab_that_matters():
    """A script switches four of the tabs within one page. The server renders only the fifth."""
    layout, real, copies = Layout("Électroménager", FRENCH), {}, {}
    for n in range(60):
        path = f"/produit/{n}"
        tabs = [f"{path}?onglet={tab}" for tab in ("description", "photos", "livraison", "garantie", "avis")]
        text = f"<p>{FRENCH.words(n, 60)}</p>" + "".join(link(tab, tab.partition("=")[2]) for tab in tabs)
        real[path] = layout.page(text)
        real[tabs[-1]] = layout.page(f"{text}<p>{FRENCH.words(('avis', n), 6)}</p>")
        copies |= dict.fromkeys(tabs[:-1], real[path])
    return FiniteSite(layout.home(*(f"/produit/{n}" for n in range(60))) | real, copies)


def one_translation():
    """Three languages fall back to English. The later pages offer a fourth, which is a real translation."""
    layout, real, copies = Layout("Citizen services"), {}, {}
    for n in range(60):
        path = f"/service?id={n}"
        codes = ("bn", "en", "ta") if n < 30 else ("bn", "en", "hi", "ta")
        switch = "".join(link(f"{path}&lang={code}", code) for code in codes)
        switch += link(f"/service?id={min(n + 1, 59)}", "Next")
        real[path] = layout.page(f"<p>{ENGLISH.words(n, 40)}</p>{switch}")
        if "hi" in codes:
            real[f"{path}&lang=hi"] = layout.page(f"<p>{HINDI.words(n, 40)}</p>{switch}")
        copies |= {f"{path}&lang={code}": real[path] for code in ("bn", "en", "ta")}
    return FiniteSite(layout.home("/service?id=0") | real, copies)


def dull_register():
    """Each page of the list says the same, and has one link to a good page."""
    layout = Layout("Court decisions")
    bodies = {f"/register?cursor={token(n, 20)}": link(f"/decision/{token(-n - 1, 8)}", "View") for n in range(160)}
    decisions = {f"/decision/{token(-n - 1, 8)}": layout.page(f"<p>{ENGLISH.words(n, 40)}</p>") for n in range(160)}
    return FiniteSite(layout.chain_site(bodies).responses | decisions)


def dull_drawers():
    """Three levels of bare numbers lie above the first page with text."""
    layout, pages = Layout("Стихи", RUSSIAN), {}
    years = [f"/{quote('архив')}/{year}/" for year in range(2010, 2022)]
    for year in years:
        pages[year] = layout.page("".join(link(f"{year}{month:02}/", month) for month in range(1, 11)))
        for month in range(1, 11):
            folder = f"{year}{month:02}/"
            pages[folder] = layout.page(link(f"{folder}01/", 1))
            pages[f"{folder}01/"] = layout.page(link(f"/text/{token(folder, 6)}", "→"))
            pages[f"/text/{token(folder, 6)}"] = layout.page(f"<p>{RUSSIAN.words(folder, 25)}</p>")
    return FiniteSite(layout.home(*years) | pages)


def download_mirror():
    """A server's own folder listings, with sort links. The archives are on another host."""
    chance, real, copies = random.Random(2), {}, {}
    folders = [f"/pub/{n // 40}.{n // 8 % 5}.{n % 8}/" for n in range(150)]
    for folder in folders:
        files = [f"tool-{folder[5:-1]}.{ending}" for ending in ("tar.gz", "zip")]
        rows = [f"{link(f'http://files.test/{name}', name)} {chance.randint(800, 999)}K\n" for name in files]
        top = f"<title>Index of {folder}</title><body><h1>Index of {folder}</h1><pre>{link('?C=N;O=D', 'Name')}\n"
        real[folder] = f"{top}{''.join(rows)}</pre></body>"
        copies[f"{folder}?C=N;O=D"] = f"{top}{''.join(reversed(rows))}</pre></body>"
    real["/"] = (
        f"<title>Index of /</title><body><pre>{''.join(link(folder, folder) for folder in folders)}</pre></body>"
    )
    return FiniteSite(real, copies)


def firmware_downloads():
    """Pages differ only in where their one button leads, which is on another host."""
    bodies = {
        f"/support/download?model=R7&build={2000 + 7 * n}": link(f"http://files.test/{token(n)}/fw.bin", "Download")
        for n in range(160)
    }
    return Layout("Firmware").chain_site(bodies)


SITES = [
    forum,
    counting_thread,
    shoe_sizes,
    colour_for_a_few_products,
    one_tab_that_matters,
    one_translation,
    dull_register,
    dull_drawers,
    download_mirror,
    firmware_downloads,
]
