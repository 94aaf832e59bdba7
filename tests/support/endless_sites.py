"""Sites that never end, and honest ones that might be mistaken for them. Each is a function from path to HTML."""

import calendar
import random
import re
from datetime import date, timedelta
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from tests.support.paper_crawl import html, prose

TEMPLATE = prose("template", 150)
ARTICLES = [f"/articles/{n}" for n in range(60)]


def with_articles(trap, *entrances):
    """A home page that leads into the trap, and to a chain of real pages that is found only slowly."""

    def site(path):
        if path == "/":
            return html(prose("home"), *entrances, ARTICLES[0])
        if path in ARTICLES:
            return html(f"{TEMPLATE} {prose(path)}", "/", *ARTICLES[ARTICLES.index(path) + 1 :][:1])
        return trap(path)

    return site


def years(path):
    if match := re.fullmatch(r"/cal\?y=(\d+)", path):
        return html("", f"/cal?y={int(match[1]) + 1}")
    return None


def years_and_days(path):
    """Only the first year has anything to say."""
    if match := re.fullmatch(r"/cal\?y=(\d+)", path):
        year = int(match[1])
        return html(prose("first") * (year == 1), f"/cal?y={year + 1}", f"/day?y={year}&amp;d=1")
    return html(TEMPLATE) if path.startswith("/day?") else None


def numbered_months(path):
    if match := re.fullmatch(r"/cal/(\d+)", path):
        n = int(match[1])
        text = f"{TEMPLATE} {calendar.month_name[n % 12 + 1]} {n // 12}. No events."
        return html(text, *(f"/cal/{n + step}" for step in (-12, -1, 1, 12)))
    return None


def months_and_days(events=(), names=tuple(calendar.month_name)):
    visitors = count(10_000)

    def site(path):
        footer = f"{TEMPLATE} Visitor {next(visitors)} at 12:{random.randrange(60):02}:{random.randrange(60):02}"
        if match := re.fullmatch(r"/calendar/(\d+)/(\d+)", path):
            first = date(int(match[1]), int(match[2]), 1)
            days = [first + timedelta(n) for n in range(calendar.monthrange(first.year, first.month)[1])]
            links = [f'<td><a href="/calendar/day/{day}">{day.day}</a> ' for day in days]
            for near in (first - timedelta(1), days[-1] + timedelta(1)):
                links.append(f'<a href="/calendar/{near.year}/{near.month}">{names[near.month]} {near.year}</a> ')
            links += [f'<a href="/event/{day}">{prose(day, 10)}</a>' for day in days if day in events]
            return html(f"{names[first.month]} {first.year} {footer}", *links, title=f"{first:%B %Y}")
        if match := re.fullmatch(r"/calendar/day/(.+)", path):
            day = date.fromisoformat(match[1])
            near = (f"/calendar/day/{day + timedelta(step)}" for step in (-1, 1))
            return html(f"Events on {day:%A}, {day.day} {names[day.month]} {day.year}: none. {footer}", *near)
        return html(prose(path)) if path.startswith("/event/") else None

    return site


def month_grid(path):
    """As calendars are really built: a Unix time in the URL and on every cell, and a menu of the years around."""
    if not (match := re.fullmatch(r"/cal\?time=(-?\d+)", path)):
        return None
    first = date(1970, 1, 1) + timedelta(seconds=int(match[1]))

    def unix(day):
        return calendar.timegm(day.timetuple())

    def cell(day):
        return f"<td data-time={unix(first.replace(day=day))}>{day}" if day else "<td>"

    grid = "".join(f"<tr>{''.join(map(cell, week))}" for week in calendar.monthcalendar(first.year, first.month))
    menu = "".join(f"<option>{year}" for year in range(first.year - 5, first.year + 6))
    near = (f"/cal?time={unix((first + timedelta(step)).replace(day=1))}" for step in (-1, 31))
    return html(f"<h1>{first:%B %Y}</h1><select>{menu}</select><table>{grid}</table>", *near)


def past_the_last_page(path):
    if not (match := re.fullmatch(r"/list\?page=(\d+)", path)):
        return None
    n = int(match[1])
    return html(f"No results. Showing {20 * n - 19} to {20 * n} of 0", f"/list?page={n + 1}")


def repeating(*names):
    return lambda path: html(f"{TEMPLATE} You are in {path}", *names) if path.startswith("/d/") else None


def growing_query(path):
    return html("", f"{path}&amp;k=") if path.startswith("/s?") else None


def facets(path):
    if not path.startswith("/shop"):
        return None
    chosen = dict(parse_qsl(urlsplit(path).query))
    options = [(name, value) for name in ("colour", "size", "brand", "fit", "cloth", "sort") for value in "abcd"]
    fits = [n for n in range(40) if all(random.Random(f"{n}{each}").random() < 0.5 for each in chosen.items())]
    links = [f"{path}{'&amp;' if chosen else '?'}{name}={value}" for name, value in options if name not in chosen]
    return html(f"{TEMPLATE} {len(fits)} results", *links, *(f"<p>{prose(n, 6)} Add to cart</p>" for n in fits[:10]))


def maze(path):
    chance = random.Random(path)
    return html(TEMPLATE, *(f"/{chance.getrandbits(64):016x}/" for _ in range(5))) if path.endswith("/") else None


def with_bare_noise(site, layout):
    """A clock that ticks every 30 requests, a token and an advertisement that never repeats, with no label or class."""
    chance, requests = random.Random(1), count()

    def noisy(path):
        seconds, advertisement = next(requests) // 30, chance.getrandbits(30)
        clock, token = f"12:{seconds // 60:02}:{seconds % 60:02}", f"{chance.getrandbits(96):024x}"
        page = site(path)
        return page and page.replace(
            "</p>", layout.format(clock, token, prose(advertisement, 4 + advertisement % 9)), 1
        )

    return noisy


def with_sessions(size, link="/page/{n}?{name}={token}", name="zz", token=lambda: f"{random.getrandbits(96):x}a1"):
    """A tree of real pages under a menu. Every response puts a new token in its links, and shows it."""

    def site(path):
        if path in ("/robots.txt", "/sitemap.xml"):
            return None
        n, session = page_number(path), token()
        targets = [each for each in (0, 1, 2, 3, 4, 3 * n + 1, 3 * n + 2, 3 * n + 3) if each < size]
        links = (link.format(n=each, word=prose(each, 1), name=name, token=session) for each in targets)
        return html(f"{TEMPLATE} {prose(n)} {session * (len(session) > 9)}", *links, title=f"Page {n}")

    return site


def page_number(path):
    return int(match[1]) if (match := re.search(r"(?:page[/=]|-n)(\d+)", path)) else 0


def archive(size, per_page=20, item=lambda n: prose(n, 25), teaser=lambda n: f"Item {n}"):
    def site(path):
        if match := re.fullmatch(r"/(?:archive\?page=(\d+))?", path):
            number = int(match[1] or 0)
            items = range(number * per_page, min((number + 1) * per_page, size))
            links = [f'<li><a href="/item/{n}">{teaser(n)}</a>' for n in items]
            return html(f"{TEMPLATE} Page {number}", *links, *[f"/archive?page={number + 1}"] * (items.stop < size))
        match = re.fullmatch(r"/item/(\d+)", path)
        return match and html(f"{TEMPLATE} {item(int(match[1]))}", "/")

    return site
