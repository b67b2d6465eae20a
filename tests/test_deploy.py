"""The CloudFormation template. Its policies are enforced by a small model of IAM in front of the emulator."""

import asyncio
import contextlib
import http.client
import json
import re
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import yaml

from ballotbox.engines.dynamodb.client import open_client
from loadtest.rig import TALLYROOM, Rig, running, tool_command
from tallyroom.cli.parsing import parse
from tallyroom_kit.errors import TallyroomError
from tests.helpers import LIVE, ROOT, call, eventually, vote, votes, write_csv

TEMPLATE = ROOT / "deploy" / "tallyroom.yaml"
CFN_LINT = "cfn-lint==1.64.0"
ROLES = ["gateway", "aggregator", "reader", "auditor", "operator", "recovery"]
TABLE_ARN = "arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}"
TRANSACTION = "TransactWriteItems"


class Loader(yaml.SafeLoader):
    def intrinsic(self, name, node):
        scalar = isinstance(node, yaml.ScalarNode)
        return {name: self.construct_scalar(node) if scalar else self.construct_sequence(node, deep=True)}


Loader.add_multi_constructor("!", Loader.intrinsic)
STACK = yaml.load(TEMPLATE.read_text(), Loader)
RESOURCES = STACK["Resources"]


def statements(role):
    return RESOURCES[f"{role.title()}Policy"]["Properties"]["PolicyDocument"]["Statement"]


def is_like(text, pattern):
    signs = {"${*}": r"\*", "*": ".*", "?": "."}
    parts = re.findall(r"\$\{\*}|.", pattern)
    return re.fullmatch("".join(signs.get(part, re.escape(part)) for part in parts), text)


def allows(role, action, partitions=(), enclosing=None):
    """As AWS documents it: ForAllValues holds for no values at all, and ForAnyValue does not."""

    def holds(operator, key, patterns):
        if (operator, key) == ("ForAllValues:StringLike", "dynamodb:LeadingKeys"):
            return all(any(is_like(partition, p) for p in patterns) for partition in partitions)
        assert (operator, key) == ("ForAnyValue:StringEquals", "dynamodb:EnclosingOperation")
        return enclosing in patterns

    def matches(statement):
        assert (statement["Effect"], statement["Resource"]) == ("Allow", {"Sub": TABLE_ARN})
        actions = [statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"]
        conditions = statement.get("Condition", {}).items()
        return f"dynamodb:{action}" in actions and all(
            holds(operator, *test) for operator, tests in conditions for test in tests.items()
        )

    return any(map(matches, statements(role)))


def needs(operation, request):
    """What a call asks of IAM. A transaction's keys go together, which is the stricter reading."""
    if operation == TRANSACTION:
        by_action = {}
        for member in request["TransactItems"]:
            ((verb, action),) = member.items()
            by_action.setdefault(f"{verb}Item", []).append((action.get("Item") or action["Key"])["PK"]["S"])
        return [(action, partitions, operation) for action, partitions in by_action.items()]
    if operation == "BatchGetItem":
        wanted = [key for table in request["RequestItems"].values() for key in table["Keys"]]
        return [(operation, [key["PK"]["S"] for key in wanted], None)]
    if operation == "Query":
        name = re.match(r"PK = (:\w+)", request["KeyConditionExpression"])[1]
        return [(operation, [request["ExpressionAttributeValues"][name]["S"]], None)]
    item = request.get("Item") or request.get("Key")
    return [(operation, [item["PK"]["S"]] if item else [], None)]


class Guard(BaseHTTPRequestHandler):
    """Passes a call on if the policy allows it. The dummy access key names the caller's roles."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        roles = re.search(r"Credential=(\w+)/", self.headers["Authorization"])[1].split("_and_")
        asked = needs(self.headers["X-Amz-Target"].partition(".")[2], json.loads(body))
        if roles[0] in ROLES and not all(any(allows(role, *need) for role in roles) for need in asked):
            self.server.denied.append((roles, asked))
            status, reply = 400, b'{"__type": "AccessDeniedException", "message": "not allowed"}'
        else:
            self.server.allowed |= {("_and_".join(roles), action) for action, _, _ in asked}
            with contextlib.closing(http.client.HTTPConnection(self.server.emulator, timeout=60)) as upstream:
                upstream.request("POST", "/", body, dict(self.headers))
                response = upstream.getresponse()
                status, reply = response.status, response.read()
        with contextlib.suppress(ConnectionError):  # The caller has been stopped.
            self.send_response(status)
            self.send_header("Content-Length", str(len(reply)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


class GuardedEmulator(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), Guard)
        self.emulator, self.denied, self.allowed = urlsplit(endpoint).netloc, [], set()


@pytest.fixture
def guard(dynamodb_endpoint):
    with GuardedEmulator(dynamodb_endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def deployed(guard, tmp_path, monkeypatch):
    """The template's table, empty."""
    rig = Rig.fresh(tmp_path, f"http://127.0.0.1:{guard.server_port}")
    for name, value in rig.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    name, table = rig.env["TALLYROOM_STORE"].removeprefix("dynamodb://"), RESOURCES["Table"]["Properties"]

    async def create():
        kept = {key: table[key] for key in ("KeySchema", "AttributeDefinitions", "DeletionProtectionEnabled")}
        recovery = {"PointInTimeRecoverySpecification": table["PointInTimeRecoverySpecification"]}
        async with open_client(name) as client:
            await client.call("create_table", {"TableName": name, "BillingMode": "PAY_PER_REQUEST", **kept})
            await client.call("update_continuous_backups", {"TableName": name, **recovery})

    asyncio.run(create())
    return rig


@pytest.fixture
def run_as(deployed, monkeypatch, capsys):
    """Runs a command in this process, which spares each its start."""

    def run(role, line):
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", role)
        capsys.readouterr()
        assert not asyncio.run(parse(line.split())())
        return capsys.readouterr().out

    return run


def test_cfn_lint_passes():
    lint = tool_command(CFN_LINT, "cfn-lint")
    done = subprocess.run([*lint, "--include-checks", "I", "--", TEMPLATE], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_the_table_outlives_a_mistake():
    table = RESOURCES["Table"]
    assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == ("RetainExceptOnCreate", "Retain")
    assert table["Properties"]["DeletionProtectionEnabled"] is True
    assert table["Properties"]["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}


def test_every_policy_is_made_before_the_table_and_also_without_one():
    policies = [f"{role.title()}Policy" for role in ROLES]
    assert RESOURCES["Table"]["DependsOn"] == policies
    assert STACK["Conditions"][RESOURCES["Table"]["Condition"]] == {
        "Equals": [{"Ref": "TableExists"}, "false"]
    }
    assert [name for name, resource in RESOURCES.items() if "Condition" not in resource] == policies
    assert [STACK["Outputs"][f"{name}Arn"]["Value"]["Ref"] for name in policies] == policies


def test_a_table_cannot_be_warmed_to_less_than_a_new_one_has():
    pattern = STACK["Parameters"]["WarmWriteUnits"]["AllowedPattern"]
    assert [units for units in range(4002) if re.fullmatch(pattern, str(units))] == [0, 4000, 4001]
    assert all(re.fullmatch(pattern, units) for units in ("10000", "74000", "2474000"))


def test_an_election_runs_with_each_role_under_its_own_policy(deployed, guard, run_as, monkeypatch):
    deployed.env["TALLYROOM_STORE"] += "/round-1"
    monkeypatch.setenv("TALLYROOM_STORE", deployed.env["TALLYROOM_STORE"])

    def env(role):
        return deployed.env | {"AWS_ACCESS_KEY_ID": role}

    (deployed.folder / "election.toml").write_text("closes_at = 2998-01-01T00:00:00Z\n" + LIVE)
    write_csv(deployed.folder / "ballots.csv", votes(13, "bob", "TX", "Houston", "77001"))
    roll = [{"voter_id": "first", "state": "NY", "city": "New York", "zip": "10001"}]
    write_csv(deployed.folder / "roll.csv", roll)
    run_as("operator", "init election.toml")
    key = run_as("operator", "key create station").strip()

    run_as("gateway_and_operator", "import ballots.csv")
    with deployed.serve("--no-fold", env=env("gateway")) as (url, *_):
        with running([*TALLYROOM, "fold"], env=env("aggregator"), stderr=subprocess.DEVNULL):
            receipt = call(url, "/v1/votes", vote("first"), key).json["receipt"]
            assert call(url, "/v1/votes", vote("first", "bob"), key).status == 409
            assert call(url, "/v1/votes/batch", {"votes": votes(120)}, key).json["accepted"] == 120
            assert call(url, f"/v1/receipts/{receipt}").status == 200
            eventually(lambda: guard.denied or call(url, "/v1/results").json["total"] == 134)
        assert guard.denied == []
        assert call(url, "/v1/results/NY").json["candidates"]["alice"] == 121
        assert call(url, "/v1/votes", vote("left for close to fold"), key).status == 201

    assert json.loads(run_as("reader", "tally --format json"))["total"] == 135
    for role, lines in {
        "reader": ["status", "export", "votes --candidate alice --state NY --zips 10001-10299"],
        "operator": [
            "extend 2999-01-01T00:00:00Z",
            "tokens roll.csv --not-voted",
            "voter first --reveal",
            "key list",
            "key revoke station",
            "close",
            "fold --rebuild",
            "release",
        ],
        "auditor": ["audit"],
    }.items():
        for line in lines:
            run_as(role, line)
    assert guard.denied == []

    # No policy for running an election grants an action that its role never uses, but for the table's
    # description, which holds no item.
    granted = {
        (role, action)
        for role in set(ROLES) - {"recovery"}
        for action in re.findall(r"'dynamodb:(\w+)'(?!:)", str(statements(role)))
        if action != "DescribeTable"
    }
    assert granted - guard.allowed == set()


MEETING = """
opens_at = "on_command"
name = "Annual meeting"
votes_per_voter = 2
results = "live"
[places]
locality = "precinct"
[[contests]]
id = "council"
name = "Council"
seats = 2
write_ins = true
candidates = [{ id = "ana", name = "Ana Example" }, { id = "bo", name = "Bo Sample" }]
[[contests]]
id = "mayor"
name = "Mayor"
method = "ranked"
candidates = [{ id = "cy", name = "Cy Example" }, { id = "di", name = "Di Sample" }]
"""


def test_so_does_an_election_with_many_contests_and_no_regions(deployed, guard, run_as):
    def ballot(request_id, *ranking):
        choices = {"council": ["ana", "write-in:Jo Specimen"], "mayor": ranking}
        return {"voter_id": "v", "precinct": "4", "request_id": request_id, "choices": choices}

    (deployed.folder / "election.toml").write_text(MEETING)
    run_as("operator", "init election.toml")
    run_as("operator", "open")
    key = run_as("operator", "key create station").strip()
    with deployed.serve("--no-fold", env=deployed.env | {"AWS_ACCESS_KEY_ID": "gateway"}) as (url, *_):
        for sent, status in [
            (ballot("1", "cy", "di"), 201),
            (ballot("2", "di"), 201),
            (ballot("3", "di"), 409),
        ]:
            assert call(url, "/v1/votes", sent, key).status == status, guard.denied
            run_as("aggregator", "fold --once")
        eventually(lambda: guard.denied or call(url, "/v1/results").json["total"] == 2)
        reader_key = run_as("operator", "key create desk --reader").strip()
        assert call(url, "/v1/tally?by=precinct", key=reader_key).json.get("total") == 2, guard.denied
    for line in ["close", "lot mayor di", "fold --rebuild"]:
        run_as("operator", line)
    assert json.loads(run_as("reader", "tally --format json"))["contests"]["mayor"]["winners"] == ["cy"]
    assert "Jo Specimen" in run_as("reader", "write-ins council")
    run_as("reader", "export")
    run_as("auditor", "audit")
    assert guard.denied == []


def test_a_command_fails_under_a_lesser_role(deployed, run_as):
    (deployed.folder / "election.toml").write_text(LIVE)
    run_as("operator", "init election.toml")
    for role, line in [
        ("gateway", "key create mine"),
        ("aggregator", "voter first"),
        ("reader", "audit"),
        ("auditor", "close"),
    ]:
        with pytest.raises(TallyroomError, match="AccessDenied"):
            run_as(role, line)


@pytest.mark.parametrize("prefix", ["", "round-1/"])
@pytest.mark.parametrize("place", ["NY#new york", "KENT#4", "#4", "K#", "#"])
def test_the_policies_cover_every_kind_of_place(prefix, place):
    votes, others = f"{prefix}alice#{place}", f"{prefix}*#{place}"
    assert allows("gateway", "PutItem", [votes, f"{votes}#3", f"{prefix}@0123abcd"], TRANSACTION)
    assert allows("reader", "Query", [votes])
    for role in ("aggregator", "operator"):
        assert allows(role, "UpdateItem", [votes], TRANSACTION)
        assert allows(role, "PutItem", [others], TRANSACTION)
        assert allows(role, "PutItem", [f"{prefix}!totals", f"{prefix}!checkpoints"])
    for role in ROLES:
        assert allows(role, "BatchGetItem", [others, f"{prefix}!totals", f"{prefix}!checkpoints"])
        assert allows(role, "Query", [f"{prefix}!{name}" for name in ("totals", "checkpoints", "log")])


@pytest.mark.parametrize("prefix", ["", "round-1/"])
@pytest.mark.parametrize("enclosing", [None, TRANSACTION])
def test_what_a_role_must_not_do(enclosing, prefix):
    city, voter = "alice#NY#new york", "@0123abcd"
    fixed = ["!stations#7", "!log", "!links"]
    forbidden = {
        "gateway": {
            "PutItem": [*fixed, "!epochs", "!board", "!lease", "!directory#NY", "!totals", "!checkpoints"],
            "UpdateItem": [city],
            "Query": [city],
        },
        "aggregator": {
            "PutItem": [*fixed, "!polls", "!journal#12", voter, city],
            "UpdateItem": [*fixed, "!journal#12", "!directory#NY", voter],
            "BatchGetItem": [voter, city, "!stations#7"],
            "Query": [voter, city],
        },
        "reader": {"BatchGetItem": [voter, "!stations#7"], "Query": [voter, "!stations#7"]},
        "operator": {"PutItem": [voter], "UpdateItem": [voter]},
    }
    for role, actions in forbidden.items():
        for action, partitions in actions.items():
            assert [p for p in partitions if allows(role, action, [prefix + p], enclosing)] == [], (
                role,
                action,
            )

    def who_may(action):
        return {role for role in ROLES if allows(role, action, enclosing=enclosing)}

    assert who_may("Scan") == {"auditor", "operator", "recovery"}
    writers = {"gateway", "aggregator", "operator", "recovery"}
    assert who_may("PutItem") | who_may("UpdateItem") == writers
    assert {role for role in ROLES if allows(role, "PutItem", ["!election"], enclosing)} == writers
    assert who_may("DeleteItem") == who_may("BatchWriteItem") == {"recovery"}
    assert who_may("DescribeTable") == set(ROLES)
    for action in ("DeleteTable", "UpdateTable", "UpdateContinuousBackups"):
        assert not who_may(action)
    assert allows("gateway", "PutItem", [voter, city, "!journal#12"], enclosing) == bool(enclosing)


def test_the_image_is_given_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        project["project"]["readme"],
    }
    let_in = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert let_in == needed | {"LICENSE", "pyproject.toml", "requirements.lock"}
