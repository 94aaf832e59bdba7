"""Crawlers, other programs and browsers are told apart. The user agents are model-labelled."""

from typer.testing import CliRunner

from raycrawl.cli.main import app
from tests.support.logs import BING, GOOGLE, line

WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
IPHONE = f"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) {WEBKIT} Mobile/15E148"
WEB_VIEW = (
    f"Mozilla/5.0 (Linux; Android 14; Pixel 8 Build/AP3A.240617.008; wv) {WEBKIT} Version/4.0 Chrome/126.0 Mobile"
)
DESKTOP = f"Mozilla/5.0 (X11; Linux x86_64) {WEBKIT}"


def phone(model):
    return f"Mozilla/5.0 (Linux; Android 10; {model}) {WEBKIT} Chrome/120.0 Mobile Safari/537.36"


PROGRAMS = {
    "crawler": {
        "Googlebot": f"{phone('Nexus 5X Build/MMB29P')} (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
        "bingbot": BING,
        "Storebot-Google": phone("Pixel 2 Build/OPD3.170816.012; Storebot-Google/1.0"),
        "Bytespider": f"{WEB_VIEW} (compatible; Bytespider; me@some.test)",
        "GPTBot": f"Mozilla/5.0 {WEBKIT}; compatible; GPTBot/1.2; +https://some.test/gptbot",
        "Scrapy": "Scrapy/2.11 (+https://some.test)",
        "Pinterestbot": "Mozilla/5.0 (compatible; Pinterestbot/1.0; +http://www.pinterest.com/bot.html)",
        "MediaMonitoringBot": "MediaMonitoringBot/1.1",
        "Reader": "Reader/1.0",  # It asks for robots.txt.
    },
    "site_software": {
        "WordPress": "WordPress/6.7.1; https://robot-shop.test",
        "W3 Total Cache": "W3 Total Cache/2.6",
        "Jetpack": "Jetpack by WordPress.com",
        "Apache": "Apache/2.4.52 (Ubuntu) OpenSSL/3.0.2 (internal dummy connection)",
        "Drupal": "Drupal/10.2 (+https://www.drupal.org/) GuzzleHttp/7",
        "Stripe": "Stripe/1.0 (+https://stripe.com/docs/webhooks)",
        "GitHub-Hookshot": "GitHub-Hookshot/7a65dd9",
    },
    "monitor": {
        "kube-probe": "kube-probe/1.29",
        "ELB-HealthChecker": "ELB-HealthChecker/2.0",
        "PingdomTMS": f"{DESKTOP} Chrome/78.0 Electron/7.3.15 Safari/537.36 PingdomTMS/2020.2",
        "GoogleHC": "GoogleHC/1.0",
        "UptimeRobot": "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)",
        "Chrome-Lighthouse": f"{phone('moto g power (2022)')} Chrome-Lighthouse",
    },
    "library": {
        "curl": "curl/8.5.0",
        "python-requests": "python-requests/2.32.3",
        "Go-http-client": "Go-http-client/2.0",
        "Java": "Java/17.0.2",
        "node": "node",
        "Google-Apps-Script": "Mozilla/5.0 (compatible; Google-Apps-Script; beanserver; +https://some.test)",
        "HeadlessChrome": f"{DESKTOP} HeadlessChrome/126.0 Safari/537.36",
    },
    "feed_reader": {"FreshRSS": "FreshRSS/1.24 (Linux; https://freshrss.org)"},
    "link_preview": {
        "WhatsApp": "WhatsApp/2.23.20.0",
        "facebookexternalhit": "facebookexternalhit/1.1",
        "ms-office": "Mozilla/4.0 (compatible; ms-office; MSOffice 16)",
    },
    "scanner": {"zgrab": "Mozilla/5.0 zgrab/0.x"},
    "other": {"Unheard": "Unheard/1.0 (+https://some.test)"},
}
BROWSERS = [
    f"{IPHONE} [FBAN/FBIOS;FBAV/470.0;FBDV/iPhone15,2]",
    f"{IPHONE} MetaIAB Facebook",
    f"{WEB_VIEW} Instagram 340.0 Android (34/14; 420dpi; CUBOT; KINGKONG; en_US)",
    f"{WEB_VIEW} [FB_IAB/FB4A;FBAV/470.0;FBMF/CUBOT]",
    f"{IPHONE} MicroMessenger/8.0.49 NetType/WIFI",
    f"{IPHONE} Safari Line/14.9.0",
    f"{IPHONE} [Pinterest/iOS]",
    f"{IPHONE} GSA/323.0 Safari/604.1",
    f"{IPHONE} Snapchat/12.90 (like Safari/8618.2, panda)",
    f"{WEB_VIEW} Viber/22.9",
    f"{WEB_VIEW} WhatsApp/2.24",
    f"{DESKTOP} Code/1.90.0 Chrome/122.0 Electron/29.4.0 Safari/537.36",
    f"{DESKTOP} Slack/4.35.126 Chrome/118.0 Electron/27.0.2 Safari/537.36 Sonic Slack_SSB/4.35.126",
    *map(phone, ["CUBOT_X30", "Cubot Note 20", "HTC Butterfly", "Fever", "Pixel 8 Build/AP3A.240617.008"]),
    "Lynx/2.9.0 libwww-FM/2.14",
    "Opera/9.80 (Android; Opera Mini/7.5) Presto/2.12",
    "-",
]


def test_each_user_agent_has_its_name_and_its_kind(study):
    agents = [agent for names in PROGRAMS.values() for agent in names.values()]
    found = study([line(agent=agent) for agent in agents + BROWSERS] + [line(0, "/robots.txt", "Reader/1.0")])
    kinds = {}
    for each in [*found["crawlers"].values(), *found["programs"]]:
        kinds.setdefault(each["kind"], {})[each["name"]] = each["user_agent"]
    assert kinds == PROGRAMS
    assert found["crawlers"].keys() == PROGRAMS["crawler"].keys()
    assert sum(each["requests"] for each in [*found["crawlers"].values(), *found["programs"]]) == len(agents) + 1


def test_a_sites_own_software_is_shown_apart(tmp_path):
    lines = [line(agent=GOOGLE)] + [line(0, "/wp-cron.php", "WordPress/6.7; https://a.test")] * 2 + [line()] * 7
    (tmp_path / "log").write_text("".join(lines))
    shown = CliRunner().invoke(app, ["logs", str(tmp_path / "log")]).stdout
    assert "1 crawler made 10.0% of them, and 1 other program made 20.0%." in shown
    assert "WordPress" not in shown.partition("Other programs")[0]
    assert "WordPress  a site's software" in shown
