"""`login`, and saving with the file that it writes."""

import json
import os
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

import sitecrawl
from sitecrawl.browser import launch
from tests.support.loopback import Served, redirect
from tests.support.running import contents, left_out, program, run, until

SESSION = "a1B2c3D4e5F6g7H8i9J0kLmN"
TOKEN = "z9Y8x7W6v5U4t3S2r1Q0pOnM"
LOGIN = [sys.executable, "-m", "sitecrawl", "login"]
APP = """<p id=list></p><p id=key></p><button onclick="fetch('/st' + 'ar')">Star</button><script>
    key.append(localStorage.token);
    const headers = {Authorization: 'Bearer ' + localStorage.token, 'X-Key': localStorage.token};
    fetch('/let' + 'ters?key=' + localStorage.token, {headers})
        .then(answer => answer.text()).then(text => list.append(text))</script>"""


@contextmanager
def screen():
    """Yield the environment of programs that show their windows on a screen of their own."""
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}"}
        finally:
            server.terminate()


def test_a_login_with_a_second_step(site, other, save, out, chromium, tmp_path):
    def front(seen):
        return APP if SESSION in seen.headers.get("Cookie", "") else redirect("/login", 302)

    def letters(seen):
        is_member = seen.headers.get("Authorization") == f"Bearer {TOKEN}"
        return Served("Dear Oolong", type="text/plain") if is_member else Served(status=401)

    # The second step is on another host, whose cookie and storage must stay out of the file.
    form = "<form action={}><input autofocus name=secret type=password></form><img src=/ready/{}>"
    elsewhere = other.url.replace("127.0.0.1", "localhost")
    site.update({"/": front, "/login": form.format(elsewhere + "code", 1), f"/letters?key={TOKEN}": letters})
    second_step = form.format(site.url + "in", 2) + "<script>localStorage.theirs = 1</script>"
    other["/code?secret=tea"] = Served(second_step, headers={"Set-Cookie": "theirs=1"})
    welcome = f"<script>localStorage.token = '{TOKEN}'; setTimeout(() => fetch('/ready/3'), 1000)</script>"
    site["/in?secret=123"] = Served(welcome, headers={"Set-Cookie": f"session={SESSION}; HttpOnly"})

    launcher = tmp_path / "launcher"  # it keeps the browser from any host but this machine
    rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    launcher.write_text(f'#!/bin/sh\nexec {chromium} "--host-resolver-rules={rules}" "$@"\n')
    launcher.chmod(0o755)
    file = tmp_path / "login.json"
    with screen() as environment:

        def use_keys(*words):
            subprocess.run(
                [program("xdotool"), "mousemove", "400", "500", *words], env=environment, check=True
            )

        environment["SITECRAWL_CHROMIUM"] = str(launcher)
        with subprocess.Popen([*LOGIN, site.url, "-o", file], env=environment) as process:
            try:
                for server, step, typed in ((site, 1, "tea\n"), (other, 2, "123\n")):
                    until(lambda: f"/ready/{step}" in server.asked)  # noqa: B023
                    use_keys("sleep", "1", "type", typed)
                until(lambda: "/ready/3" in site.asked)
                use_keys("key", "ctrl+w")
                assert process.wait(60) == 0
            finally:
                process.kill()

    state = json.loads(file.read_text("utf-8"))
    assert [cookie["name"] for cookie in state["cookies"]] == ["session"]
    assert state["origins"] == [{"origin": site.origin, "localStorage": [{"name": "token", "value": TOKEN}]}]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    result = save(cookies=file, render=True, warc=out / "site.warc")
    assert b"Dear Oolong" in contents(out)["index.html"]
    assert left_out(result) == {"/": "not_pressed"} and "/star" not in site.asked
    stored = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored and SESSION.encode() not in stored


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_with_no_screen_it_says_what_to_do(site, chromium, tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    done = run([*LOGIN, site.url, "-o", tmp_path / "login.json"])
    assert done.returncode == 1 and "export its cookies" in done.stderr and not site.seen


def test_a_login_never_lies_in_a_copy(site, save, out, chromium):
    site["/"] = "Welcome"
    inside = save().front_page.with_name("login.json")
    done = run([*LOGIN, site.url, "-o", inside])
    assert done.returncode == 2 and "would lie in a copy" in done.stderr

    inside.write_text("[]")
    with pytest.raises(sitecrawl.UsageError, match="lies in a copy"):
        save(cookies=inside)


@pytest.mark.parametrize(("user", "choices"), [(0, [False]), (1000, [True, False])])
def test_the_sandbox_is_tried_first_for_all_but_root(monkeypatch, user, choices):
    monkeypatch.setattr(os, "geteuid", lambda: user, raising=False)
    assert launch.sandbox_choices() == choices
