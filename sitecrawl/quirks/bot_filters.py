"""How each bot filter marks the page that it sends in place of the site's."""

HEADERS = {
    "cf-mitigated": "Cloudflare",
    "x-amzn-waf-action": "AWS WAF",
    "x-vercel-challenge-token": "Vercel",
    "x-vercel-mitigated": "Vercel",
    "sg-captcha": "SiteGround",
}
# Each counts only in a tag or a script, and on a page with next to no text.
MARKUP = {
    "_cf_chl_opt": "Cloudflare",
    "/cdn-cgi/challenge-platform/h/b/orchestrate/": "Cloudflare",
    "/cdn-cgi/challenge-platform/h/g/orchestrate/": "Cloudflare",
    "anubis_challenge": "Anubis",
    "anubis_version": "Anubis",
    "/.within.website/x/cmd/anubis/": "Anubis",
    "/_sec/verify?provider=interstitial": "Akamai",
    "bm-verify": "Akamai",
    "sec-if-cpt-container": "Akamai",
    "/_sec/cp_challenge/": "Akamai",
    "captcha-delivery.com": "DataDome",
    "px-captcha": "PerimeterX",
    "/_Incapsula_Resource?CWUDNSAI": "Imperva",
    "/_Incapsula_Resource?SWUDNSAI": "Imperva",
    "/.well-known/sgcaptcha": "SiteGround",
    "/.well-known/ddos-guard": "DDoS-Guard",
    "sucuri_cloudproxy_js": "Sucuri",
    "window.gokuProps": "AWS WAF",
    "/_fs-ch-": "Fastly",
}
# How their titles begin. A title proves nothing, so it only keeps a link to another site from being judged.
TITLES = (
    "just a moment", "one moment, please", "attention required", "checking your browser", "making sure you",
    "human verification", "bot verification", "client challenge", "pardon our interruption", "ddos-guard",
)  # fmt: skip
