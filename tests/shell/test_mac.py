"""A Mac, as far as its profile can be read and its paths played on Linux."""

import re
import socket
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from sisyphus_agents.workspace.confinement import Confinement
from sisyphus_agents.workspace.processes.scratch import Scratch
from sisyphus_agents.workspace.sandbox import seatbelt
from sisyphus_agents.workspace.sandbox.policy import Policies

USERS_FOLDER = "/private/var/folders/zz/abcdefghijklmnopqrstuvwxyz0000"


@pytest.fixture
def policy(bench):
    scratch = Scratch()
    yield Policies(bench.config, bench.secrets, scratch).make(bench.root, Confinement(writes=True))
    scratch.remove()


def may_write(profile, path):
    """The last rule that matches decides."""
    verdict = "deny"
    rules = re.findall(r'\((allow|deny) [a-z -]*file-write\*[a-z -]* \((subpath|regex) #?"([^"]+)"\)\)', profile)
    for says, kind, place in rules:
        if re.search(place, str(path)) if kind == "regex" else Path(path).is_relative_to(place):
            verdict = says
    return verdict == "allow"


@pytest.mark.parametrize(
    ("path", "is_open"),
    [
        (f"{USERS_FOLDER}/T/tmp.Ab12Cd34/file", True),
        ("/private/tmp/file", True),
        (f"{USERS_FOLDER}/T/xcrun_db", False),
        (f"{USERS_FOLDER}/T/sisyphus-hook-1234", False),
        (f"{USERS_FOLDER}/C/another-app/cache", False),
        ("/private/tmp/sisyphus-another/output-1", False),
    ],
)
def test_temporary_folders_are_open_but_for_what_is_trusted_outside(policy, path, is_open):
    assert may_write(seatbelt.wrap(["true"], policy, [])[2], path) == is_open


def test_apples_caches_move_to_where_a_command_may_write(policy):
    profile = seatbelt.wrap(["true"], policy, [])[2]
    variables = seatbelt.variables(policy, {})
    assert may_write(profile, variables["xcrun_db"]) and may_write(profile, variables["CLANG_MODULE_CACHE_PATH"])


def test_process_pools_and_javas_loopback_are_provided_for(policy):
    profile = seatbelt.wrap(["true"], policy, [])[2]
    assert any("kern.sysv.semmns".startswith(name) for name in re.findall(r'"(kern[\w.]*)"', profile))
    assert re.findall(r"allow network-outbound \(remote ip (\S+)\)\)", profile) == ['"localhost:*"']
    options = seatbelt.variables(policy, {"JAVA_TOOL_OPTIONS": "-Xmx1g"})["JAVA_TOOL_OPTIONS"]
    assert options == "-Djava.net.preferIPv4Stack=true -Xmx1g"


@pytest.mark.parametrize("network", [False, True])
def test_only_a_policy_with_the_network_reaches_other_hosts_and_ports(policy, network):
    profile = seatbelt.wrap(["true"], replace(policy, network=network), [5432])[2]
    assert ('(remote ip "*:*")' in profile) == ("mDNSResponder" in profile) == network
    assert ("localhost:5432" in profile) != network
    assert profile.count("(") == profile.count(")")


def test_no_file_can_be_left_in_a_folder_that_should_be_private(policy):
    profile = seatbelt.wrap(["true"], replace(policy, private=(policy.root / "snapshots",)), [])[2]
    assert may_write(profile, policy.root / "state") and not may_write(profile, policy.root / "snapshots/shell.sh")


def test_a_socket_fits_in_our_temporary_folder_however_long_the_systems_is(tmp_path, monkeypatch):
    long = tmp_path / ("t" * 56)
    long.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    scratch = Scratch()
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(scratch.temp / ("s" * 60)))
    finally:
        scratch.remove()
