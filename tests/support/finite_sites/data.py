"""Sites whose content is in scripts or attributes, or is made of tokens that look like noise."""

import json
import random

from tests.support.finite_sites.pages import FRENCH, GERMAN, JAPANESE, RUSSIAN, THAI, Layout, days, table, token


def json_in_a_script():
    chance, bodies = random.Random(1), {}
    for n in range(160):
        flat = {"rooms": chance.randint(1, 5), "area": chance.randint(25, 140), "rent": chance.randint(400, 2400)}
        state = json.dumps({"props": {"pageProps": flat}, "page": "/expose/[id]", "buildId": token("build")})
        script = f'<script id="__NEXT_DATA__" type="application/json">{state}</script>'
        bodies[f"/expose/{140_220_000 + 37 * n}"] = f'<div id="__next"></div>{script}'
    return Layout("Wohnungen", GERMAN).chain_site(bodies)


def json_ld_only():
    heads = {}
    for day in days(160):
        event = json.dumps({"@type": "Event", "name": FRENCH.words(day, 2), "startDate": f"{day}T20:00"})
        heads[f"/agenda/{day:%Y/%m/%d}"] = f'<script type="application/ld+json">{event}</script>'
    return Layout("Agenda", FRENCH).chain_site(dict.fromkeys(heads, "<p>Chargement…</p>"), heads)


def chart_from_an_array():
    chance, bodies = random.Random(2), {}
    for n in range(160):
        start, values = 1_704_067_200 + 86_400 * n, [chance.randint(5, 90) for _ in range(8)]
        bodies[f"/pm25?from={start}&to={start + 86_400}"] = f"<canvas></canvas><script>draw({values});</script>"
    return Layout("คุณภาพอากาศ", THAI).chain_site(bodies)


def places_in_attributes():
    chance, bodies = random.Random(3), {}
    for n in range(160):
        place = f'data-lat="{chance.uniform(35, 36):.5f}" data-lng="{chance.uniform(139, 140):.5f}"'
        bodies[f"/aed/{token(n, 8)}-{token(n, 12)[8:]}-4{token(n, 15)[12:]}"] = f'<div id="map" {place}></div>'
    return Layout("AEDマップ", JAPANESE).chain_site(bodies)


def settings_in_a_form():
    """The values of read-only inputs are the content."""
    chance, bodies = random.Random(4), {}
    for n in range(160):
        fields = [(name, f'<input readonly value="{chance.randint(100, 999)}">') for name in ("Receive", "Transmit")]
        bodies[f"/repeater.cgi?action=show&rec={n}"] = f"<form>{table(fields)}</form>"
    return Layout("Repeater directory").chain_site(bodies)


def seats_in_classes():
    """Only the class of each cell says whether a seat is taken."""
    chance, bodies = random.Random(5), {}
    for day in days(160):
        seats = "".join(f'<li class="{chance.choice(("free", "taken"))}">{n}</li>' for n in range(1, 21))
        bodies[f"/seats/{day}"] = f'<ol class="plan">{seats}</ol>'
    return Layout("Seating plan").chain_site(bodies)


def chess_game():
    """Every page has the same 32 pieces, and one has moved since the page before."""
    chance, board, bodies = random.Random(6), list("♜♞♝♛♚♝♞♜" + "♟" * 8 + " " * 32 + "♙" * 8 + "♖♘♗♕♔♗♘♖"), {}
    for ply in range(160):
        bodies[f"/game?id=1044&ply={ply}"] = table(board[n : n + 8] for n in range(0, 64, 8))
        source = chance.choice([n for n in range(64) if board[n] != " "])
        target = chance.choice([n for n in range(64) if board[n] == " "])
        board[source], board[target] = " ", board[source]
    return Layout("Шахматы", RUSSIAN).chain_site(bodies)


def sudoku_solutions():
    """Every page has each digit nine times."""
    chance, bodies = random.Random(7), {}
    for day in days(160):
        digits = chance.sample("123456789", 9)
        rows = (" ".join(digits[(3 * row + row // 3 + column) % 9] for column in range(9)) for row in range(9))
        bodies[f"/sudoku/{day:%y%m%d}/answer"] = "<pre>" + "\n".join(rows) + "</pre>"
    return Layout("数独", JAPANESE).chain_site(bodies)


def block_explorer():
    """The content is a hash and a time, as a page's noise would be."""
    bodies = {}
    for n in range(160):
        rows = [("Merkle root", token(("root", n), 64)), ("Time", f"2025-06-01 {n // 7:02}:{n % 7 * 8:02}:{n % 60:02}")]
        bodies[f"/block/{token(n, 64)}"] = table(rows)
    return Layout("Block explorer").chain_site(bodies)


def nightly_checksums():
    bodies = {f"/nightly/{day}/md5": f"<code>{token(day, 32)}</code>" for day in days(160)}
    return Layout("Nightly builds", boilerplate=0).chain_site(bodies)


def words_in_titles():
    """Only the title differs."""
    titles = {f"/wort-des-tages?t={day:%Y%m%d}": GERMAN.words(day, 1) for day in days(160)}
    return Layout("Wort des Tages", GERMAN).chain_site(dict.fromkeys(titles, "<canvas></canvas>"), titles=titles)


SITES = [
    json_in_a_script,
    json_ld_only,
    chart_from_an_array,
    places_in_attributes,
    settings_in_a_form,
    seats_in_classes,
    chess_game,
    sudoku_solutions,
    block_explorer,
    nightly_checksums,
    words_in_titles,
]
