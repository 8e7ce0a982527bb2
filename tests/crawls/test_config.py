"""Options that add up, and the config file's headers."""

import sitecrawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import SITECRAWL, run, scrapy_crawl


def test_a_repeated_option_adds(site, tmp_path):
    site.update({"/": a("/one", "/two", "/three"), ...: "x"})
    done = run([*SITECRAWL, "check", site.url, "--exclude", "/one", "--exclude", "/two"], tmp_path)
    assert (done.returncode, done.stdout, site.asked) == (0, "", ["/", "/three"])
    site.forget()
    scrapy_crawl("extlinks", "-aexclude=/one", "-aexclude=/three", start=site.url)
    assert site.asked == ["/", "/two"]


def test_a_header_stays_with_its_host(site, other, make_site, tmp_path):
    third = make_site()
    site["/"], other["/in"], third["/"] = a(other.url + "in"), redirect(third.url), "x"
    (tmp_path / "c.toml").write_text(f'[headers."127.0.0.1:{other.port}"]\nAuthorization = "abc"')
    sitecrawl.links(site.url, check=True, config=tmp_path / "c.toml")
    sent = [{seen.headers.get("Authorization") for seen in one.seen} for one in (site, other, third)]
    assert sent == [{None}, {"abc"}, {None}]


def test_a_secret_is_written_nowhere(site, tmp_path):
    site["/"] = lambda seen: Served(a("/lost"), headers={"X-Token": seen.headers.get("X-Token", "")})
    (tmp_path / "sitecrawl.toml").write_text(
        f'[headers."127.0.0.1:{site.port}"]\nX-Token = "${{SITECRAWL_TOKEN}}"'
    )
    words = [
        "save",
        site.url,
        "-v",
        "--warc=a.warc",
        "--report=r.html",
        "-oi.jl",
        "-sSITECRAWL_OUTCOME=o.json",
    ]
    done = run([*SITECRAWL, *words], tmp_path, {"SITECRAWL_TOKEN": "hunter2"})
    assert done.returncode == 0 and site.seen[-1].headers["X-Token"] == "hunter2"
    assert "hunter2" not in done.stdout + done.stderr
    assert [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()] == []
