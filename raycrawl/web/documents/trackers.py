"""Hosts that serve only analytics, advertisements or error reports. A rendered page gets nothing from them.

The list is short on purpose. A missing host costs a few requests, but a wrong one could cost a page its content.
"""

from raycrawl.web.urls import domain_of

_TRACKERS = frozenset(
    """
    2mdn.net 2o7.net ads-twitter.com ads.linkedin.com adform.net adnxs.com adroll.com adsafeprotected.com
    adservice.google.com adsrvr.org amazon-adsystem.com analytics.google.com analytics.tiktok.com
    analytics.twitter.com api-js.mixpanel.com api.amplitude.com api.mixpanel.com api.segment.io api2.amplitude.com
    bat.bing.com browser-intake-datadoghq.com browser-intake-datadoghq.eu buysellads.com carbonads.com carbonads.net
    casalemedia.com cdn.amplitude.com cdn.mxpnl.com cdn.segment.com cdn.usefathom.com chartbeat.com chartbeat.net
    clarity.ms cloudflareinsights.com connect.facebook.net crazyegg.com criteo.com criteo.net ct.pinterest.com
    demdex.net doubleclick.net doubleverify.com ethicalads.io fullstory.com google-analytics.com googleadservices.com
    googlesyndication.com googletagmanager.com googletagservices.com heapanalytics.com hm.baidu.com hotjar.com
    hotjar.io hs-analytics.net i.posthog.com ingest.de.sentry.io ingest.sentry.io ingest.us.sentry.io
    js-agent.newrelic.com matomo.cloud mc.yandex.com mc.yandex.ru moatads.com mouseflow.com nr-data.net openx.net
    outbrain.com pixel.wp.com plausible.io pubmatic.com quantserve.com rubiconproject.com sc-static.net
    scorecardresearch.com snap.licdn.com statcounter.com stats.wp.com taboola.com
    """.split()
)


def is_tracker(host: str, page_host: str) -> bool:
    """Whether `host` is on the list or under a name on it. A page's own domain is never a tracker to that page."""
    labels = host.rstrip(".").split(".")
    is_listed = any(".".join(labels[start:]) in _TRACKERS for start in range(len(labels) - 1))
    return is_listed and domain_of(host) != domain_of(page_host)
