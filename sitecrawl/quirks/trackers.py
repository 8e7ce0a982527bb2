"""The hosts of analytics and advertising services, which no page needs in order to be read.

All but the last row are as in data/entities.js of patrickhulce/third-party-web.
"""

import re

from sitecrawl.model import urls

_SERVICES = {
    "Google": "google-analytics.com analytics.google.com googletagmanager.com googletagservices.com "
    "googlesyndication.com googleadservices.com doubleclick.net adservice.google.com",
    "Meta": "connect.facebook.net facebook.com/tr",
    "Microsoft": "clarity.ms bat.bing.com snap.licdn.com ads.linkedin.com adnxs.com",
    "X and TikTok": "ads-twitter.com analytics.twitter.com analytics.tiktok.com",
    "Amazon": "amazon-adsystem.com",
    "Automattic": "stats.wp.com pixel.wp.com",
    "Cloudflare": "cloudflareinsights.com",
    "Baidu and Yandex": "hm.baidu.com mc.yandex.ru",
    "analytics": "hotjar.com cdn.segment.com api.segment.io mxpnl.com api.mixpanel.com cdn.amplitude.com "
    "plausible.io/js plausible.io/api cdn.usefathom.com matomo.cloud scorecardresearch.com "
    "quantserve.com chartbeat.net static.chartbeat.com statcounter.com/counter c.statcounter.com nr-data.net "
    "js-agent.newrelic.com hs-analytics.net",
    "advertising": "criteo.net taboola.com outbrain.com carbonads.com buysellads.com "
    "adsrvr.org pubmatic.com rubiconproject.com",
    "CNZZ, GoatCounter, Busuanzi and EthicalAds": "cnzz.com gc.zgo.at busuanzi.ibruce.info ethicalads.io",
}
_NAMED = "|".join(re.escape(name) for names in _SERVICES.values() for name in names.split())
_TRACKER = re.compile(rf"(?:[\w-]+\.)*(?:{_NAMED})(?:[/?]|$)")


def is_tracker(url: str) -> bool:
    return bool(_TRACKER.match(urls.hostname(url) + urls.target(url)))
