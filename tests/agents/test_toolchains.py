"""Real toolchains find what the owner has installed and downloaded."""

import os
import zipfile

import pytest
from place import TIERS, needs_root

# The second start with a kept home finds what the first has left.
HOMES = [[], ["--keep-home"], ["--keep-home"]]


@pytest.fixture(params=["own", pytest.param("ordinary", marks=needs_root)])
def owner(request, place):
    """The place, as the test's own user and as an ordinary one."""
    if request.param == "ordinary":
        place.become_user({})
    return place


def publish_module(place, name):
    """Puts a module into a folder of the workspace that Go can use as its proxy."""
    module = f"example.org/{name}"
    described = place.write(f"ws/proxy/{module}/@v/v1.0.0.mod", f"module {module}\n")
    described.with_suffix(".info").write_text('{"Version": "v1.0.0"}')
    with zipfile.ZipFile(described.with_suffix(".zip"), "w") as archive:
        archive.writestr(f"{module}@v1.0.0/go.mod", described.read_text())
        archive.writestr(f"{module}@v1.0.0/a.go", f"package {name}\n")


@pytest.mark.parametrize("tier", TIERS)
def test_go_builds_with_the_owners_modules_and_downloads_more_for_itself(owner, tier):
    for name in ("old", "new"):
        publish_module(owner, name)
    get = "GOSUMDB=off GOPROXY=file://$PWD/proxy go get"
    owner.outside(
        f"""go mod init example.org/shop
            echo 'package shop; import _ "example.org/old"' >shop.go
            {get} example.org/old@v1.0.0"""
    )

    named = ["--read", str(owner.root / "home/go/pkg/mod")] if tier != "full" else []
    for flags in HOMES:
        owner.inside("GOPROXY=off go build", tier, *named, *flags)

    download = f"{get} example.org/new@v1.0.0 2>&1"
    fetched = [
        "downloading example.org/new" in owner.inside(download, tier, *it)
        for it in HOMES
    ]
    assert fetched == [True, True, False]
    assert owner.outside("ls ~/go/pkg/mod/example.org") == "old@v1.0.0\n"


MISE = "/opt/ci-mise/bin/mise"
MISE_CONFIG = """
[env]
TOKEN = "secret"

[tools]
node = { version = "1.2.3", install_env = { TOKEN = "secret" } }
"""

needs_mise = pytest.mark.skipif(
    not os.path.exists(MISE) and os.environ.get("CI") != "true",
    reason=f"it needs {MISE}, which .ci/run installs",
)


def install_mise(owner):
    """Gives the owner two versions of Node, with only mise's shims on the path."""
    owner.write("config.toml", MISE_CONFIG)
    owner.outside(
        f"""mkdir -p ~/.config/mise ~/project; cp ../config.toml ~/.config/mise
            for version in 1.2.3 4.5.6; do
                bin=~/.local/share/mise/installs/node/$version/bin; mkdir -p $bin
                printf '#!/bin/sh\\necho %s $TOKEN\\n' $version >$bin/node
                chmod +x $bin/node
            done
            {MISE} reshim"""
    )
    owner.env["PATH"] = f"{owner.root}/home/.local/share/mise/shims:/usr/bin:/bin"


@needs_mise
@pytest.mark.parametrize("tier", TIERS)
def test_mise_picks_the_global_version_without_the_owners_tokens(owner, tier):
    install_mise(owner)
    assert owner.outside("node") == "1.2.3 secret\n"

    # From a workspace in the home, mise would find the owner's config on its way up.
    line = "node 2>&1; cat $MISE_GLOBAL_CONFIG_FILE"
    for workspace in ("ws", "home/project"):
        for flags in HOMES:
            printed = owner.inside(line, tier, "--workspace", f"../{workspace}", *flags)
            assert printed == '1.2.3\n[tools]\nnode = {version = "1.2.3"}\n'

    config = str(owner.root / "home/.config/mise/config.toml")
    assert owner.inside(f"cat {config} || echo unread", tier) == "unread\n"
    assert owner.inside("node", tier, "--read", config) == "1.2.3 secret\n"


@needs_mise
@pytest.mark.parametrize("tier", TIERS)
def test_the_workspaces_mise_toml_applies(owner, tier):
    install_mise(owner)
    owner.write("ws/mise.toml", '[tools]\nnode = "4.5.6"\n[env]\nTOKEN = "own"\n')

    for flags in HOMES:
        assert (
            owner.inside("mkdir -p a; cd a; node 2>&1", tier, *flags) == "4.5.6 own\n"
        )


@needs_mise
@pytest.mark.parametrize("tier", TIERS)
def test_a_shim_with_no_version_chosen_runs_the_systems_program(owner, tier):
    install_mise(owner)
    owner.outside("rm ~/.config/mise/config.toml")

    systems = owner.outside("/usr/bin/node --version")
    assert owner.inside("node --version 2>&1", tier) == systems


@pytest.mark.parametrize("tier", TIERS)
def test_java_sees_the_same_limits_as_outside(owner, tier):
    line = "java -XshowSettings:system -version 2>&1 | grep -v '^Picked up'"
    outside = owner.outside(line)
    assert "Provider: cgroup" in outside
    assert owner.inside(line, tier) == outside

    heap = "java -XX:+PrintFlagsFinal -version | grep -w MaxHeapSize"
    assert owner.inside(heap, tier) == owner.outside(heap)
