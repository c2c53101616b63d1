"""Real clients reach real servers from a sandbox, without the proxy's variables."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BIN, PATIENCE, Rig, wait_for

NOBODY = 65534
SITE = "192.0.2.7"
DATABASE = "10.9.8.7"
NO_PROXY = "unset $(env | grep -io '^[a-z_]*proxy')"

FETCH_JAVA = """
import java.net.URI;
import java.net.http.*;

class Fetch {
    public static void main(String[] urls) throws Exception {
        java.net.InetAddress.getLocalHost();
        var request = HttpRequest.newBuilder(URI.create(urls[0])).build();
        var text = HttpResponse.BodyHandlers.ofString();
        System.out.print(HttpClient.newHttpClient().send(request, text).body());
    }
}
"""
FETCH_JS = "fetch(process.argv[2]).then(r => r.text()).then(console.log)"
DEV_SERVER_JS = """
const server = require("http").createServer((request, response) => {
    response.setHeader("Connection", "close").end("from the sandbox");
    server.close();
});
server.listen(3000, "localhost", () => console.log("ready"));
"""


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


class World:
    """A network of its own, with sshd, a web server and PostgreSQL on named hosts."""

    def __init__(self, rig):
        self.rig = rig
        rig.root.chmod(0o755)
        # An ordinary user may not be able to enter the build folder.
        self.binary = shutil.copy(BIN, rig.root)

        self.make_network()
        self.start_sshd()
        self.start_web_server()
        self.start_postgres()
        for port in (22, 80):
            wait_for(lambda p=port: self.outside("ss", "-Hltn", f"sport = {p}"), port)
        is_ready = "pg_isready -qh localhost -U owner && echo yes; true"
        wait_for(lambda: self.outside("sh", "-c", is_ready), "PostgreSQL")

    def make_network(self):
        root = self.rig.root
        (root / "hosts").write_text(f"""
            127.0.0.1 localhost
            ::1 localhost
            {SITE} site.example.org a.cdn.example.org other.example.org
            {DATABASE} db.corp.example.org
        """)
        set_up = f"""
            ip link set lo up
            ip address add {SITE}/32 dev lo
            ip address add {DATABASE}/32 dev lo
            mount --bind {root}/hosts /etc/hosts
            mount -t tmpfs -o mode=755 run /run
            mkdir /run/sshd
            touch {root}/ready
            exec sleep infinity
        """
        holder = self.rig.spawn("unshare", "--net", "--mount", "sh", "-ec", set_up)
        wait_for((root / "ready").exists, "the network")
        self.enter = ["nsenter", f"--target={holder.pid}", "--net", "--mount"]

    def start_sshd(self):
        self.keys = keys = self.rig.folder("ssh")
        for name in ("host", "user"):
            self.outside("ssh-keygen", "-q", "-ted25519", "-N", "", "-f", keys / name)
        (keys / "sshd_config").write_text(f"""
            ListenAddress {SITE}:22
            HostKey {keys}/host
            AuthorizedKeysFile {keys}/user.pub
            PidFile none
            StrictModes no
            PermitUserRC no
            LogLevel ERROR
            SetEnv HOME={keys}
        """)
        self.rig.spawn(*self.enter, "/usr/sbin/sshd", "-De", "-f", keys / "sshd_config")

        self.repository = self.rig.folder("repository")
        git = ["git", "-C", self.repository]
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        self.outside(*git, "init", "-qb", "trunk")
        self.outside(*git, *author, "commit", "-qm", "First", "--allow-empty")

    def start_web_server(self):
        pages = self.rig.folder("pages")
        (pages / "index.html").write_text("from the site")
        server = ["python3", "-m", "http.server", "-b", SITE, "-d", pages, "80"]
        self.rig.spawn(*self.enter, *server)

    def start_postgres(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        data = self.rig.folder("data")
        os.chown(data, NOBODY, NOBODY)
        initdb = [programs / "initdb", "--no-sync", "-U", "owner", data]
        self.outside(*as_user(NOBODY), *initdb)
        (data / "pg_hba.conf").write_text("host all all all trust\n")

        postgres = [programs / "postgres", "-D", data, "-h", "*", "-k", ""]
        self.rig.spawn(*self.enter, *as_user(NOBODY), *postgres)

    def outside(self, *argv):
        argv = [*self.enter, *argv]
        return subprocess.check_output(
            argv, env=self.rig.env, text=True, timeout=PATIENCE
        )


class Owner:
    """A user of that world, with a workspace that holds the clients."""

    def __init__(self, world, uid):
        self.world = world
        self.uid = uid
        self.workspace = world.rig.folder(f"workspace-{uid}")
        self.home = world.rig.folder(f"home-{uid}")

        host_key = (world.keys / "host.pub").read_text()
        (self.workspace / "known").write_text(f"site.example.org {host_key}")
        shutil.copy(world.keys / "user", self.workspace / "key")
        (self.workspace / "Fetch.java").write_text(FETCH_JAVA)
        (self.workspace / "fetch.js").write_text(FETCH_JS)
        (self.workspace / "server.js").write_text(DEV_SERVER_JS)
        world.outside("chown", "-R", f"{uid}:{uid}", self.workspace, self.home)

    def start(self, options, line):
        world = self.world
        command = [world.binary, "exec", "--workspace", self.workspace, *options]
        shell = ["sh", "-c", f"{NO_PROXY}; {line}"]
        return subprocess.Popen(
            [*world.enter, *as_user(self.uid), *command, "--", *shell],
            env={"PATH": "/usr/bin:/bin", "HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, allow, line, succeeds=True):
        """Returns stdout, or stderr if the line is meant to fail."""
        process = self.start([f"--allow={place}" for place in allow], line)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert (process.returncode == 0) == succeeds, stdout + stderr
        return stdout.strip() if succeeds else stderr


@pytest.fixture(scope="module")
def world():
    if os.getuid() != 0:
        assert os.environ.get("CI") != "true", "these tests need root"
        pytest.skip("it needs root, to become another user")
    with Rig() as rig:
        yield World(rig)


@pytest.fixture(scope="module", params=[0, NOBODY], ids=["root", "user"])
def owner(world, request):
    return Owner(world, request.param)


def test_git_reaches_an_allowed_host_over_ssh(owner):
    ssh = "ssh -F none -i key -o UserKnownHostsFile=known -o BatchMode=yes"
    remote = f"root@site.example.org:{owner.world.repository}"
    line = f"GIT_SSH_COMMAND='{ssh}' git ls-remote {remote}"

    assert "refs/heads/trunk" in owner.run(["site.example.org:22"], line)
    complaint = owner.run(["site.example.org:80"], line, succeeds=False)
    assert "port 22: Connection refused" in complaint


def test_the_owners_ssh_key_stays_outside(owner):
    key = owner.home / ".ssh" / "id_ed25519"
    key.parent.mkdir()
    shutil.copy(owner.workspace / "key", key)
    os.chown(key, owner.uid, owner.uid)

    options = "-F none -o UserKnownHostsFile=known -o BatchMode=yes"
    line = f"ssh {options} -i {key} root@site.example.org echo in"
    allow = ["site.example.org:22"]
    assert "Permission denied" in owner.run(allow, line, succeeds=False)

    with owner.start([f"--allow={allow[0]}", f"--read={key}"], line) as shown:
        assert shown.communicate(timeout=PATIENCE)[0] == "in\n"


@pytest.mark.parametrize("client", ["java Fetch.java", "node fetch.js"])
def test_a_runtime_fetches_from_allowed_names_only(owner, client):
    allow = ["*.cdn.example.org:80"]
    assert owner.run(allow, f"{client} http://a.cdn.example.org") == "from the site"

    complaint = owner.run(allow, f"{client} http://other.example.org", succeeds=False)
    assert complaint.count("--allow other.example.org:PORT") == 1


def test_psql_reaches_a_database_by_name_by_address_and_on_localhost(owner):
    def ask(host):
        return f"psql -h {host} -U owner -Atc 'select inet_server_addr()' postgres"

    name = "db.corp.example.org"
    both = [f"{name}:5432", f"{DATABASE}:5432"]
    assert owner.run(both, ask(name)) == DATABASE
    assert owner.run(both, ask(DATABASE)) == DATABASE
    assert owner.run(["localhost:5432"], ask("localhost")) in ("127.0.0.1", "::1")

    complaint = owner.run([f"{name}:5432"], ask(name), succeeds=False)
    assert f"--allow {DATABASE}:5432" in complaint
    complaint = owner.run(["127.0.0.1:5432"], ask("127.0.0.1"), succeeds=False)
    assert "Connection refused" in complaint


def test_a_dev_server_is_published_on_the_hosts_loopback_only(owner):
    with owner.start(["--publish", "3000"], "node server.js") as process:
        try:
            assert process.stdout.readline() == "ready\n"
            listening = owner.world.outside("ss", "-Hltn", "sport = 3000")
            page = owner.world.outside("curl", "-sS", "http://localhost:3000")
        finally:
            process.terminate()

    assert [line.split()[3] for line in listening.splitlines()] == ["127.0.0.1:3000"]
    assert page == "from the sandbox"
