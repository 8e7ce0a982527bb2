"""How each bot filter marks the page that it sends in place of the site's."""

HEADERS = {
    "cf-mitigated": "Cloudflare",
    "x-amzn-waf-action": "AWS WAF",
    "x-vercel-challenge-token": "Vercel",
    "x-vercel-mitigated": "Vercel",
    "sg-captcha": "SiteGround",
}
# Each counts only in a tag or a script, and on a page with next to no text.
CHALLENGE_MARKUP = {
    "_cf_chl_opt": "Cloudflare",
    "/cdn-cgi/challenge-platform/h/b/orchestrate/": "Cloudflare",
    "/cdn-cgi/challenge-platform/h/g/orchestrate/": "Cloudflare",
    "anubis_challenge": "Anubis",
    "anubis_version": "Anubis",
    "/.within.website/x/cmd/anubis/": "Anubis",
    "/_sec/verify?provider=interstitial": "Akamai",
    "sec-if-cpt-container": "Akamai",
    "captcha-delivery.com/c.js": "DataDome",
    "captcha-delivery.com/i.js": "DataDome",
    "captcha-delivery.com/captcha": "DataDome",
    "px-captcha": "PerimeterX",
    "/_Incapsula_Resource?CWUDNSAI": "Imperva",
    "/_Incapsula_Resource?SWUDNSAI": "Imperva",
    "/.well-known/sgcaptcha": "SiteGround",
    "sucuri_cloudproxy_js": "Sucuri",
    "window.gokuProps": "AWS WAF",
}
# A filter adds these to the site's own pages too. They count only with its title, or on a bare page.
WATCHING_MARKUP = {
    "bm-verify": "Akamai",
    "/_sec/cp_challenge/": "Akamai",
    "captcha-delivery.com": "DataDome",
    "/.well-known/ddos-guard": "DDoS-Guard",
    "/_fs-ch-": "Fastly",
}
# All that such a page may say besides its title.
WORDS = frozenset({
    "please", "wait", "while", "we", "verify", "check", "checking", "your", "browser", "enable", "javascript",
    "and", "cookies", "to", "continue", "loading",
})  # fmt: skip
# How their titles begin. A poem may have the same, so a title counts only on a page that has nothing else.
TITLES = (
    "just a moment", "one moment, please", "attention required", "checking your browser", "making sure you",
    "human verification", "bot verification", "client challenge", "pardon our interruption", "ddos-guard",
)  # fmt: skip
