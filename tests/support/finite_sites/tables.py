"""Sites whose content is numbers and clock times."""

import math
import random

from tests.support.finite_sites.pages import ARABIC, GERMAN, HINDI, JAPANESE, RUSSIAN, THAI, Layout, days, table


def river_gauge():
    """One slowly moving number a day, which often returns to an earlier value."""
    chance, level, bodies = random.Random(1), 212, {}
    for day in days(240):
        level += chance.choice((-2, -1, 0, 0, 1, 2))
        body = f"<h1>Pegel Maxau am {day:%d.%m.%Y}</h1><p>Wasserstand: <b>{level}</b> cm</p>"
        bodies[f"/pegel.php?station=2371&datum={day:%d.%m.%Y}"] = body
    return Layout("Pegelstände", GERMAN).chain_site(bodies)


def pollen_levels():
    """Three values from 0 to 2 a day, so that only 27 different tables exist."""
    chance, bodies = random.Random(2), {}
    for day in days(250):
        rows = [(plant, chance.randrange(3)) for plant in ("スギ", "ヒノキ", "ブタクサ")]
        bodies[f"/kafun/{day:%Y/%m/%d}/"] = f"<h1>{day.year}年{day.month}月{day.day}日の花粉</h1>{table(rows)}"
    return Layout("花粉情報", JAPANESE).chain_site(bodies)


def fire_danger():
    """One digit a day, which stays the same for a week or so."""
    chance, level, bodies = random.Random(3), 2, {}
    for day in days(220):
        if chance.random() < 0.15:
            level = chance.randint(1, 5)
        bodies[f"/danger/{day:%Y%m%d}.html"] = f"<h1>{day:%A, %d %B %Y}</h1><p>Fire danger: {level} of 5</p>"
    return Layout("Forest Service", boilerplate=120).chain_site(bodies)


def snow_reports():
    """The lifts are closed for 45 days in the first spring, and later for 130 days."""
    chance, bodies, empty = random.Random(4), {}, []
    for n, day in enumerate(days(330)):
        path = f"/snow?resort=7&day={day}"
        report = table((slope, f"{chance.randint(20, 190)} см") for slope in ("Вершина", "Долина"))
        if 40 <= n < 85 or 140 <= n < 270:
            report = "<p>Нет данных.</p>"
            empty.append(path)
        bodies[path] = f"<h1>Высота снега {day:%d.%m.%Y}</h1>{report}"
    return Layout("Снег", RUSSIAN).chain_site(bodies, empty=empty)


def lottery_draws():
    """There are two draws a month, and a page for every day."""
    chance, bodies, empty = random.Random(5), {}, []
    for day in days(300):
        path = f"/lotto/check?d={day.day}&m={day.month}&y={day.year + 543}"
        result = f"<p>รางวัลที่หนึ่ง {THAI.number(chance.randrange(10**5, 10**6))}</p>"
        if day.day not in (1, 16):
            result = "<p>ไม่มีการออกรางวัล</p>"
            empty.append(path)
        bodies[path] = f"<h1>{THAI.number(f'{day.day}/{day.month}/{day.year + 543}')}</h1>{result}"
    return Layout("ผลสลาก", THAI).chain_site(bodies, empty=empty)


def prayer_times():
    """Clock times in Arabic digits, which move by a minute a day at most."""
    prayers = [("الفجر", 280, 55), ("الظهر", 720, 9), ("العصر", 915, -25), ("المغرب", 1080, -60), ("العشاء", 1165, -65)]
    bodies = {}
    for n, day in enumerate(days(200)):
        season = math.cos(2 * math.pi * (n + 10) / 365)
        rows = [(name, ARABIC.number(_clock(round(mean + swing * season)))) for name, mean, swing in prayers]
        bodies[f"/salat?city=cairo&date={day}"] = f"<h1>{ARABIC.number(f'{day:%Y/%m/%d}')}</h1>{table(rows)}"
    return Layout("مواقيت الصلاة", ARABIC).chain_site(bodies)


def train_runs():
    """The same stops on every page, with other times, marked up as a page's own clock would be."""
    stops, bodies = ("Hauptbahnhof", "Messe", "Südkreuz", "Flughafen"), {}
    for n in range(180):
        rows = [(stop, f"<time>{_clock(270 + 6 * n + 7 * k)}:00</time>") for k, stop in enumerate(stops)]
        bodies[f"/bin/traininfo.exe/dn?L=vs&trip={48211 + 2 * n}&rt=1"] = f"<h1>Zuglauf</h1>{table(rows)}"
    return Layout("Fahrplanauskunft", GERMAN).chain_site(bodies)


def exam_results():
    """A paged table of roll numbers and marks in Devanagari digits."""
    chance, bodies = random.Random(6), {}
    for offset in range(0, 1600, 10):
        rows = [(HINDI.number(410_000 + offset + n), HINDI.number(chance.randint(33, 99))) for n in range(10)]
        bodies[f"/result.aspx?exam=12&limit=10&offset={offset}"] = table([("अनुक्रमांक", "अंक"), *rows])
    return Layout("परीक्षा परिणाम", HINDI).chain_site(bodies)


def _clock(minutes):
    return f"{minutes // 60:02}:{minutes % 60:02}"


SITES = [river_gauge, pollen_levels, fire_danger, snow_reports, lottery_draws, prayer_times, train_runs, exam_results]
