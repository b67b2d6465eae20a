"""deploy/nginx.conf, unchanged, in a real nginx with HTTPS in front of two gateways."""

import contextlib
import http.client
import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from loadtest.rig import Rig, Server, free_port, running, scratch_rig, wait_for_port
from tests.helpers import LIVE, ROOT, Answer, call, left_out, vote, votes
from tests.pages.scenes import Scene, nudge
from tests.pages.voting import RECORDED, cast, press, review, title, token_of

# nginx's main file, with logs that would show anything that the shipped file let through. No spooled body can
# be written, since the folder for them is removed. The second server puts the pages under a prefix.
MAIN = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr info;
events {{}}
http {{
    access_log access.log;
    gzip on;
    gzip_types *;
    gzip_proxied any;
    client_body_temp_path spool;
    proxy_temp_path spool;
    fastcgi_temp_path spool;
    scgi_temp_path spool;
    uwsgi_temp_path spool;
    include "{shipped}";
    server {{
        listen 127.0.0.1:{prefix_port};
        access_log off;
        location /spring/ {{ proxy_pass http://tallyroom/; }}
        location / {{ return 404; }}
    }}
}}
"""
SITE = "listen 127.0.0.1:{port} ssl http2; ssl_certificate site.pem; ssl_certificate_key site.key;"
CERTIFICATE = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=127.0.0.1 "
    "-addext subjectAltName=IP:127.0.0.1 -keyout site.key -out site.pem"
)


class Site(NamedTuple):
    rig: Rig
    gateways: list[Server]
    folder: Path
    port: int
    prefix_port: int

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    def call(self, path, body=None, key=""):
        trust = ssl.create_default_context(cafile=self.folder / "site.pem")
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=trust)) as https:
            method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
            https.request(method, path, sent, {"Authorization": f"Bearer {key}"})
            response = https.getresponse()
            return Answer(response.status, response.headers, response.read())

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))


@pytest.fixture
def site(tmp_path):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (nginx and shutil.which("openssl")):
        left_out("left out: the proxy tests need nginx and openssl on PATH")
    subprocess.run(["openssl", *CERTIFICATE.split()], cwd=tmp_path, check=True, capture_output=True)
    with contextlib.ExitStack() as stack:
        rig = stack.enter_context(scratch_rig("embedded"))
        rig.init(LIVE)
        gateways = [stack.enter_context(rig.serve(*options)) for options in ([], ["--no-fold"])]
        port, prefix_port = free_port(), free_port()
        (tmp_path / "tallyroom").mkdir()
        (tmp_path / "tallyroom/site.conf").write_text(SITE.format(port=port))
        servers = [f"server {gateway.url.removeprefix('http://')};" for gateway in gateways]
        (tmp_path / "tallyroom/gateways.conf").write_text("\n".join(servers))
        main = tmp_path / "nginx.conf"
        main.write_text(MAIN.format(shipped=ROOT / "deploy/nginx.conf", prefix_port=prefix_port))
        errors = stack.enter_context((tmp_path / "error.log").open("w"))
        process = stack.enter_context(running([nginx, "-p", tmp_path, "-c", main], stderr=errors))
        wait_for_port(port, process, "nginx")
        (tmp_path / "spool").rmdir()
        yield Site(rig, gateways, tmp_path, port, prefix_port)


def test_both_pages_while_a_gateway_dies(page, site):
    first, second, third = map(token_of, Scene(site.rig, site.gateways[0]).links(3))
    page.goto(site.url)
    expect(page.get_by_text("Live", exact=True)).to_be_visible()  # So the stream is not held back.
    voter = page.context.new_page()
    cast(voter, f"{site.url}/vote%23{first}")
    expect(title(voter)).to_have_text(RECORDED)
    assert voter.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"

    review(voter, f"{site.url}/vote#{second}")
    site.gateways[1].process.kill()
    press(voter, "Cast my vote")
    nudge(voter, voter.get_by_role("heading", name=RECORDED))
    receipt = voter.locator("#receipt").text_content()
    voter.get_by_role("link", name="Check this receipt").click()
    expect(voter.get_by_role("status")).to_have_text("A vote with this receipt is recorded.")
    assert site.call(f"/v1/receipts/{receipt}").status == 200

    assert site.call("/v1/votes/batch", {"votes": votes(20, "bob")}, site.rig.key()).json["accepted"] == 20
    page.bring_to_front()
    nudge(page, page.get_by_text("Bob Sample leads").first)

    cast(voter, f"http://127.0.0.1:{site.prefix_port}/spring/vote/#{third}")
    expect(title(voter)).to_have_text(RECORDED)
    assert voter.url.endswith("/spring/vote")
    voter.get_by_role("link", name="Turnout and results").click()
    expect(voter.locator("#connection")).to_have_text("Live")
    expect(voter.locator("#cities tbody th")).not_to_have_count(0)
    expect(voter.locator("#log li")).not_to_have_count(0)
    assert voter.url.endswith("/spring/")
    assert site.rig.tally()["total"] == 23
    assert [secret for secret in (first, second, receipt) if secret in site.logs()] == []


def test_limits_and_logs(site):
    key = site.rig.key()
    for number in range(4):
        answer = site.call("/v1/votes", vote(f"v-{number}"), key)
        assert answer.status == 201
    for gateway in site.gateways:
        assert b'outcome="accepted",worker="0"} 2.0' in call(gateway.url, "/metrics").body
    assert "max-age" in answer.headers["Strict-Transport-Security"]
    assert site.call("/v1/votes/batch", {"votes": votes(10_000)}, key).json["accepted"] == 10_000
    assert site.call("/v1/votes", vote("v" * 17_000), key).json["status"] == "too_large"
    assert (site.call("/metrics").status, site.call("/readyz").status) == (404, 200)

    receipt = answer.json["receipt"]
    checks = (site.call(f"/v1/receipts/{receipt}") for _ in range(1000))
    refused = next(check for check in checks if check.status != 200)
    assert (refused.status, refused.json["status"], refused.headers["Retry-After"]) == (
        503,
        "unavailable",
        "1",
    )
    assert site.call("/v1/votes", vote("not limited"), key).status == 201

    for gateway in site.gateways:
        gateway.process.terminate()
        gateway.process.wait()
    assert {site.call(path).status for path in ("/vote%23vt.secret", "/v1/results")} == {502}
    assert "/v1/results" in site.logs()
    assert [text for text in (receipt, "vt.secret", "/v1/votes") if text in site.logs()] == []
