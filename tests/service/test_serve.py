"""`unswayed serve`, as its callers meet it: a real process, on a free loopback port."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests import browser
from unswayed import InputError, Policy, bandits
from unswayed.service.config import load_config
from unswayed.service.tokens import Role, load_tokens

MARKUP = '<img src=x onerror="alert(1)">'
CONFIG = f"""
max_body = 500_000
[policies.banners]
learner = "Thompson"
arms = ["red", "green", 3]
[policies.visits]
learner = "LinUCB"
arms = [1, 2]
features = {{ age = "number", country = ["de", "fr"] }}
[policies.odd]
learner = {{ name = "Thompson" }}
arms = ['{MARKUP}', "b"]
source_limit = false
"""


class Service:
    def __init__(self, folder, process):
        self.folder, self.process = folder, process
        self.port = int(re.search(r"http://127.0.0.1:(\d+)", process.stderr.readline())[1])
        lines = (folder / "service.tokens").read_text().split()
        self.tokens = {line.split("_")[1].lower(): line.split("=")[1] for line in lines}

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=100))

    def ask(self, path, body=None, role="admin", headers=None):
        """A POST if there is a body. Returns the code and the answer."""
        path = path if path.startswith("/") else f"/policies/banners/{path}"
        headers = headers or ({"Authorization": f"Bearer {self.tokens[role]}"} if role else {})
        sent = json.dumps(body) if isinstance(body, dict | list) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, sent, headers)
            answer = connection.getresponse()
            text = answer.read().decode()
        is_json = answer.getheader("content-type") == "application/json"
        return answer.status, json.loads(text) if is_json else text

    def __call__(self, path, body=None, role="admin"):
        code, answer = self.ask(path, body, role)
        assert code < 300, answer
        return answer


@contextlib.contextmanager
def running(folder, config=CONFIG, *options, **variables):
    (folder / "service.toml").write_text(config)
    command = [sys.executable, "-m", "unswayed", "serve", folder / "service.toml", "--port", "0"]
    settings = {"env": os.environ | variables, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *options], **settings) as process:
        try:
            service = Service(folder, process)
            while process.poll() is None:
                with contextlib.suppress(ConnectionError):
                    if service.ask("/ready", role=None)[0] == 204:
                        break
                time.sleep(0.1)
            yield service
        finally:
            process.kill()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("service")) as started:
        yield started


def test_deciding_rewarding_and_retracting(service):
    decision = service("decide", {"source": "203.0.113.7", "available": [3]}, "client")
    assert decision["arm"] == 3
    reward = {"id": decision["id"], "reward": 1, "time": time.time()}
    assert [service("reward", reward, "client")["counted"] for _ in "12"] == [True, False]
    batch = service("decide/batch", {"sources": ["203.0.113.7", None, 5]}, "client")["decisions"]
    rewards = [{"id": one["id"], "reward": 0.5} for one in batch]
    rewards[1]["time"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    assert service("reward/batch", {"rewards": rewards})["counted"] == [False, True, True]
    key = service("status", role="monitor")["heaviest_sources"][0]["key"]
    assert service("retract", {"keys": [key], "sources": [5]}) == {"retracted": 2}
    assert service("retract", {"ids": [batch[1]["id"]]}) == {"retracted": 1}
    assert service("arms", {"add": ["blue"], "retire": ["red"]})["arms"] == ["green", 3, "blue"]
    assert service.ask("prune", {"older_than": 3600}) == (204, "")


def test_a_decision_can_have_a_context(service):
    decide, actions = "/policies/visits/decide", {"actions": [[1, "fr"], [2, "de"]]}
    for path, body in (decide, actions), (f"{decide}/batch", actions | {"count": 1}):
        assert service.ask(path, body, "client")[0] == 400  # or it would become a shared model
    assert service(decide, {"context": {"age": 31, "country": "de"}})["arm"] in (1, 2)
    assert len(service(f"{decide}/batch", {"contexts": [[1, "fr"], [2, "de"]]})["decisions"]) == 2
    for body, cause in ({}, "takes a context"), ({"context": [1, "xx"]}, "xx"):
        assert cause in service.ask(decide, body)[1]["error"]


def test_requests_at_once_get_their_own_answers(service):
    def visit(number):
        arm = ["green", 3, "none"][number % 3]
        code, decision = service.ask("decide", {"available": [arm]})
        if arm == "none":
            return code, service.ask("reward", {"id": "nonsense", "reward": 1})[0]
        assert decision["arm"] == arm
        return code, service("reward", {"id": decision["id"], "reward": number % 2})["counted"]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(visit, range(60))) == [(200, True), (200, True), (400, 400)] * 20


def test_each_route_admits_only_its_roles(service):
    routes = service("/openapi.json", role="client")["paths"]
    assert len(routes) == 12
    for route, methods in routes.items():
        ((method, operation),) = methods.items()
        path, body = route.replace("{name}", "banners"), {"x": 1} if method == "post" else None
        named = re.search(r"the (\w+) token", operation["description"])
        for role in None, "client", "monitor", "admin":
            refusal = None if not named or role in (named[1], "admin") else 403 if role else 401
            code = service.ask(path, body, role)[0]
            assert (code if code in (401, 403) else None) == refusal, (path, role)
        assert bool(named) != (route in ("/health", "/ready"))
    assert service.ask("/openapi.json", role=None)[0] == service.ask("/x", role=None)[0] == 401
    assert service.ask("status", headers={"Authorization": "Bearer " + "0" * 64})[0] == 401
    assert (service.folder / "service.tokens").stat().st_mode & 0o077 == 0


def test_a_browsers_password_only_reads(service):
    password = base64.b64encode(f"me:{service.tokens['admin']}".encode()).decode()
    assert service.ask("/", headers={"Authorization": f"Basic {password}"})[0] == 200
    assert service.ask("decide", {}, headers={"Authorization": f"Basic {password}"})[0] == 401


@pytest.mark.parametrize(
    ("path", "body", "code", "cause"),
    [
        ("decide", "{", 400, "Invalid JSON"),
        ("decide", b"\xff", 400, "body"),
        ("decide", "null", 400, "body"),
        ("decide", [], 400, "body"),
        ("decide", {"sorce": "a"}, 400, "did you mean 'source'"),
        ("decide", {"source": ""}, 400, "non-empty"),
        ("decide", {"source": 1.5}, 400, "source"),
        ("decide", {"available": ["\ud800"]}, 400, "Invalid JSON"),
        ("decide", {"sticky": True}, 400, "needs a source"),
        ("decide/batch", {}, 400, "give a count"),
        ("decide/batch", {"count": 10_001}, 400, "10000"),
        ("decide/batch", {"count": 2, "sources": [1]}, 400, "expected 2 sources"),
        ("reward", {"id": "a"}, 400, "reward is required"),
        ("reward", '{"id": "a", "reward": NaN}', 400, "finite"),
        ("reward", {"id": "a", "reward": "1"}, 400, "number"),
        ("reward", {"id": "a", "reward": 1, "time": "2027-01-01T00:00"}, 400, "offset"),
        ("reward/batch", {"rewards": [{"id": "a", "reward": 1}] * 10_001}, 400, "at most 10000"),
        ("retract", {}, 400, "give either"),
        ("/policies/baners/decide", {}, 404, "did you mean 'banners'"),
        ("decide", " " * 500_001, 413, "500,000 bytes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_request_is_told_its_cause(service, path, body, code, cause):
    found, answer = service.ask(path, body)
    assert found == code and cause in answer["error"], answer


def test_headers_without_end_are_cut_off(service):
    with service.connect() as connection, pytest.raises(ConnectionError):
        connection.request("GET", "/health", headers={"Cookie": "a" * 2**25})
    assert service.ask("/health", headers={"Cookie": "a" * 30_000})[0] == 204


def test_the_metrics_and_the_page_show_users_text_as_text(service, tmp_path):
    for _ in "12":
        decision = service("/policies/odd/decide", {"available": [MARKUP], "source": "bot"})
        service("/policies/odd/reward", {"id": decision["id"], "reward": 1})
    families = text_string_to_metric_families(service("/metrics", role="monitor"))
    samples = [sample[:3] for family in families for sample in family.samples]
    assert ("unswayed_arm_share", {"policy": "odd", "arm": MARKUP}, 1.0) in samples
    assert ("unswayed_updates", {"policy": "odd"}, 2.0) in samples
    assert any(labels == {"action": "decide", "code": "200"} for _, labels, _ in samples)
    (page := tmp_path / "page.html").write_text(service("/", role="monitor"), encoding="utf-8")
    for seen in browser.render(page):
        assert MARKUP in seen["text"] and "Heaviest sources" in seen["text"]
        assert "polyline" in seen["tags"] and "img" not in seen["tags"]
        assert seen["overflow"] <= 0 and not seen["requests"]


def test_a_request_in_flight_is_answered_after_sigterm_and_all_is_written(tmp_path, postgres):
    config = "[policies.drained]\nlearner='Thompson'\narms=[1, 2]\nsync_interval=1e6"
    with running(tmp_path, config, UNSWAYED_DATABASE=postgres.url) as service:
        first = service("/policies/drained/decide", "")
        with postgres.down():
            reward = {"id": service("/policies/drained/decide", {})["id"], "reward": 1}
            assert service.ask("/policies/drained/reward", reward)[0] == 503
            assert service("/policies/drained/status")["host"]["error"]
            assert 'unswayed_database_up{policy="drained"} 0.0' in service("/metrics")
            assert "out of reach" in service("/") and service.ask("/ready")[0] == 204
        with service.connect() as connection:
            body = json.dumps({"id": first["id"], "reward": 1}).encode()
            connection.putrequest("POST", "/policies/drained/reward")
            connection.putheader("Authorization", f"Bearer {service.tokens['client']}")
            connection.putheader("Content-Length", len(body))
            connection.endheaders(body[:5])
            service("/policies/drained/decide", {})
            service.process.terminate()
            with pytest.raises(ConnectionError):
                for _ in range(2000):
                    service("/health")
                    time.sleep(0.02)
            connection.send(body[5:])
            assert json.load(connection.getresponse()) == {"counted": True}
        assert service.process.wait(60) == 0
    with Policy.open(postgres.url, name="drained") as policy:
        assert (policy.counts.decisions, policy.updates) == (3, 1)


def test_a_changed_file_needs_reconfigure(tmp_path):
    config = "[policies.p]\nlearner='Thompson'\narms=[1, 2, 3]"
    Policy.open(tmp_path / "p.sqlite", bandits.Thompson(), [1, 2]).close()
    with running(tmp_path, config) as service:
        told = service.process.stderr.read()
        assert service.process.wait() == 1 and "--reconfigure" in told and "Traceback" not in told
    with running(tmp_path, config, "--reconfigure") as service:
        assert len(service("/policies/p/status")["arms"]) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "policies is required"),
        ("[", "not TOML"),
        ("prot = 1\n" + CONFIG, "did you mean 'port'"),
        (CONFIG + "windw = 5", "policies.odd: .*did you mean 'window'"),
        (CONFIG.replace("odd", "'../odd'"), "a policy's name"),
        (CONFIG.replace('"Thompson"', '"Thomson"'), "did you mean 'Thompson'"),
        (CONFIG.replace('"green", 3', "true"), "an arm is a string"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_told_its_cause(tmp_path, text, cause):
    (tmp_path / "service.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "service.toml")


def test_tokens_from_the_environment_are_checked_and_can_overlap_for_a_change(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("UNSWAYED_CLIENT_TOKEN", f"{'a' * 16},{'b' * 16}")
    tokens = load_tokens(tmp_path / "service.tokens")
    roles = [tokens.role(b"Bearer " + letter * 16, False) for letter in (b"a", b"b", b"")]
    assert roles == [Role.CLIENT, Role.CLIENT, None] and not list(tmp_path.iterdir())
    for admin, cause in ("", "16 or more"), ("short", "16 or more"), ("b" * 16, "another role"):
        monkeypatch.setenv("UNSWAYED_ADMIN_TOKEN", admin)
        with pytest.raises(InputError, match=cause):
            load_tokens(tmp_path / "service.tokens")


def test_the_manuals_commands_work(tmp_path):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    manual = (Path(__file__).parents[2] / "docs" / "service.md").read_text(encoding="utf-8")
    config = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    blocks = [text for text in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL) if "curl" in text]
    with running(tmp_path, config) as service:
        script = "\n".join(blocks).replace(":8000", f":{service.port}")
        variables = os.environ | {"no_proxy": "*"}
        told = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=variables).decode()
    assert '{"counted":true}' in told and '{"retracted":1}' in told and '"error":"' not in told
