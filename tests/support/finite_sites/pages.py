"""The parts that the finite sites share: languages, a page layout and a chain of next links."""

import hashlib
import random
from datetime import date, timedelta
from html import escape
from typing import NamedTuple


class FiniteSite:
    """A function from path to response, as PaperCrawl takes it.

    `pages` holds the paths that a crawl must fetch. The paths of `optional` are served too, but they are copies or have
    nothing to say, so a crawl may leave them out.
    """

    def __init__(self, real, optional=()):
        self.pages = frozenset(real)
        self.responses = dict(optional) | real

    def __call__(self, path):
        return self.responses.get(path)


class Language(NamedTuple):
    code: str
    home: str
    previous: str
    next: str
    footer: str
    letters: str
    digits: str = "0123456789"
    space: str = " "

    def number(self, value):
        return str(value).translate(str.maketrans("0123456789", self.digits))

    def words(self, seed, count):
        chance = random.Random(f"{self.code} {seed}")
        return self.space.join("".join(chance.choices(self.letters, k=chance.randint(2, 7))) for _ in range(count))


ENGLISH = Language("en", "Home", "Previous", "Next", "All rights reserved.", "aeioubcdfghlmnprst")
GERMAN = Language("de", "Startseite", "Zurück", "Weiter", "Alle Angaben ohne Gewähr.", "aeiouäöüßbdfghklmnrstwz")
FRENCH = Language("fr", "Accueil", "Précédent", "Suivant", "Tous droits réservés.", "aeiouéèçbcdlmnprstv")
RUSSIAN = Language("ru", "Главная", "Назад", "Далее", "Права защищены.", "абвгдежзиклмнопрстуя")
JAPANESE = Language("ja", "ホーム", "前へ", "次へ", "無断転載を禁じます。", "あいかきさしたなのは山川日本語", space="")
CHINESE = Language("zh", "首页", "上一页", "下一页", "版权所有。", "的是不了人我在有他这中大来上国到说", space="")
ARABIC = Language("ar", "الرئيسية", "السابق", "التالي", "جميع الحقوق محفوظة.", "ابتجحدرسصعفقكلمنهوي", "٠١٢٣٤٥٦٧٨٩")
THAI = Language("th", "หน้าแรก", "ก่อนหน้า", "ถัดไป", "สงวนลิขสิทธิ์", "กขคงจชดตทนบปพมยรลวสอา", "๐๑๒๓๔๕๖๗๘๙", "")
HINDI = Language("hi", "मुखपृष्ठ", "पिछला", "अगला", "सर्वाधिकार सुरक्षित।", "कखगचजटतदनपबमयरलवसहाी", "०१२३४५६७८९")
LANGUAGES = (ENGLISH, GERMAN, FRENCH, RUSSIAN, JAPANESE, CHINESE, ARABIC, THAI, HINDI)


def token(seed, length=16):
    return hashlib.sha256(str(seed).encode()).hexdigest()[:length]


def days(count, first=date(2024, 1, 1)):
    return [first + timedelta(n) for n in range(count)]


def link(path, text):
    return f'<a href="{escape(path)}">{text}</a> '


def table(rows):
    return (
        "<table>" + "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows) + "</table>"
    )


class Layout:
    """The header and footer that all pages of a site share. The footer has `boilerplate` words of filler."""

    def __init__(self, name, language=ENGLISH, boilerplate=40):
        self.name, self.language = name, language
        self._footer = f"{language.words(name, boilerplate)} {language.footer}"

    def page(self, body, head="", title=None):
        return (
            f'<!doctype html><html lang="{self.language.code}"><head><meta charset="utf-8">'
            f"<title>{title or self.name}</title>{head}</head><body>"
            f'<header><img src="/logo.png" alt=""><nav>{link("/", self.language.home)}</nav></header>'
            f"<main>{body}</main><footer>{self._footer}</footer></body></html>"
        )

    def home(self, *entrances):
        links = "".join(link(path, self.language.words(path, 2)) for path in entrances)
        return {"/": self.page(f"<h1>{self.name}</h1><p>{self.language.words('welcome', 30)}</p>{links}")}

    def chain(self, bodies, heads=None, titles=None):
        """Makes a page of each body, linked to the one before and the one after. All arguments are keyed by path."""
        paths, pages = list(bodies), {}
        for n, path in enumerate(paths):
            pager = link(paths[n - 1], self.language.previous) if n > 0 else ""
            if n + 1 < len(paths):
                pager += link(paths[n + 1], self.language.next)
            body = f'{bodies[path]}<div class="pager">{pager}</div>'
            pages[path] = self.page(body, (heads or {}).get(path, ""), (titles or {}).get(path))
        return pages

    def chain_site(self, bodies, heads=None, titles=None, empty=()):
        """A site that is one chain behind a home page. The paths in `empty` are optional."""
        pages = self.home(next(iter(bodies))) | self.chain(bodies, heads, titles)
        optional = {path: pages.pop(path) for path in empty}
        return FiniteSite(pages, optional)
