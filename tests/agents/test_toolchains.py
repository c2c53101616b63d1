"""Real toolchains find what the owner has installed and downloaded."""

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
