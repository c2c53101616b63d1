"""Real programs find the owner's git settings, account, ssh config and certificates."""

import os
import pwd
import select
import ssl
import subprocess
import termios
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import BinaryIO

import pytest
from harness import PATIENCE
from place import TIERS, UID, needs_root


@pytest.mark.parametrize("tier", TIERS)
def test_git_lfs_stores_a_pointer_and_the_owners_header_stays_outside(place, tier):
    place.outside(
        """git config --global user.name Ada
           git config --global user.email ada@example.org
           git config --global http.extraHeader 'Authorization: secret'
           git lfs install --skip-repo
           git init -q
           echo '*.bin filter=lfs -text' >.gitattributes"""
    )

    # The system's config may name the filter too.
    printed = place.inside(
        """export GIT_CONFIG_NOSYSTEM=1
           echo content >a.bin; git add -A; git commit -qm a; git cat-file blob HEAD:a.bin
           rm a.bin; git checkout -q a.bin; cat a.bin; git config --list""",
        tier,
    )
    assert printed.startswith("version https://git-lfs")
    assert "\nsize 8\ncontent\n" in printed
    assert "secret" not in printed


JAVA = """
class Home {
    public static void main(String[] arguments) throws Exception {
        java.io.File.createTempFile("made", null);
        System.out.println(System.getProperty("user.home"));
    }
}
"""


@pytest.mark.parametrize("tier", TIERS)
def test_javas_home_is_the_commands(place, tier):
    place.write("ws/Home.java", JAVA)
    place.outside("javac Home.java")
    place.env["XDG_STATE_HOME"] = str(place.root / 'Ada\'s "state"')

    for flags in [[], ["--keep-home"]]:
        printed = place.inside('java Home; echo "$HOME"', tier, *flags)
        javas, commands = printed.splitlines()
        assert javas == commands


@needs_root
def test_a_user_who_is_known_only_through_nss_has_the_same_names(place):
    assert UID not in [user.pw_uid for user in pwd.getpwall()]
    place.write("users/passwd", f"ada:x:{UID}:{UID}:Ada:/elsewhere:/bin/sh\n")
    place.write("users/group", f"makers:x:{UID}:\n")
    sources = "passwd: files extrausers\ngroup: files extrausers\n"
    place.become_user(
        {
            "/var/lib/extrausers": place.root / "users",
            "/etc/nsswitch.conf": place.write("nsswitch.conf", sources),
        }
    )

    assert place.outside("whoami; id -gn") == "ada\nmakers\n"
    line = "whoami; id -gn; echo $USER ~ada; id -un 0"
    assert place.inside(line, "full") == f"ada\nmakers\nada {place.env['HOME']}\nroot\n"


@needs_root
@pytest.mark.parametrize("tier", TIERS)
def test_an_ordinary_users_ssh_obeys_the_systems_included_files(place, tier):
    place.write("ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n")
    place.write("ssh/ssh_config.d/a.conf", "Host site.example.org\n  Port 2222\n")
    linked = Path("../linked")
    place.write("ssh/linked", "Host site.example.org\n  User builder\n")
    (place.root / "ssh/ssh_config.d/b.conf").symlink_to(linked)
    passwd = place.write("passwd", f"ada:x:{UID}:{UID}::/nonexistent:/bin/sh\n")
    place.become_user({"/etc/ssh": place.root / "ssh", "/etc/passwd": passwd})

    line = "ssh -G site.example.org | grep -E '^(user|port) '"
    assert place.inside(line, tier) == "user builder\nport 2222\n"


@needs_root
def test_an_account_file_that_is_a_link_is_replaced_too(place):
    place.write("etc/real", f"ada:x:{UID}:{UID}::/elsewhere:/bin/sh\n")
    (place.root / "etc/passwd").symlink_to("real")
    place.become_user({"/etc": place.root / "etc"})

    assert place.outside("echo ~ada") == "/elsewhere\n"
    assert place.inside("echo ~ada", "full") == place.env["HOME"] + "\n"


def read_until(screen: BinaryIO, text: bytes) -> bytes:
    shown = b""
    while text not in shown:
        assert select.select([screen], [], [], PATIENCE)[0], shown
        shown += screen.read(4096)
    return shown


@needs_root
@pytest.mark.parametrize("tier", TIERS)
def test_zsh_starts_at_its_prompt_and_has_here_documents(place, tier):
    # Root gets no menu for new users, and nor does a terminal that has no size.
    place.become_user({})
    place.env.update(SHELL="/usr/bin/zsh", TERM="xterm")
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (40, 100))
    command = [*place.wrapper, place.root / "agent-socket", "shell"]

    with open(master, "r+b", buffering=0) as screen:
        shell = subprocess.Popen(
            [*command, "--isolation", tier],
            cwd=place.root / "ws",
            env=place.env,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

        # Its line editor asks for bracketed pastes, and the menu does not.
        read_until(screen, b"\x1b[?2004h")
        screen.write(b"cat <<<$((6 * 7)); exit\r")
        read_until(screen, b"\n42\r\n")
        assert shell.wait(PATIENCE) == 0


class Greeting(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", "8")
        self.end_headers()
        self.wfile.write(b"trusted\n")


@pytest.mark.parametrize("tier", TIERS)
def test_curl_and_node_trust_the_companys_authority_without_its_key(place, tier):
    place.outside(
        """mkdir ~/ca; cd ~/ca
           new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
           $new -subj /CN=Company -keyout ca.key -out ca.pem
           $new -subj /CN=site -addext subjectAltName=IP:127.0.0.1 \
               -CA ca.pem -CAkey ca.key -keyout site.key -out site.pem"""
    )
    folder = place.root / "home/ca"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "site.pem", folder / "site.key")

    with HTTPServer(("127.0.0.1", 0), Greeting) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/"
        line = f"""curl -s {url} || echo $?
            node -e 'require("https").get("{url}", reply => reply.pipe(process.stdout))
                .on("error", error => console.log(error.code))'
            cat {folder}/ca.key || echo unreadable"""
        flags = ["--config", str(place.write("config.json", '{"network": "host"}'))]

        distrusted = place.inside(line, tier, *flags)
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            place.env[name] = str(folder / "ca.pem")
        trusted = place.inside(line, tier, *flags)
        server.shutdown()

    assert distrusted == "60\nUNABLE_TO_VERIFY_LEAF_SIGNATURE\nunreadable\n"
    assert trusted == "trusted\ntrusted\nunreadable\n"


@pytest.mark.parametrize("tier", TIERS)
def test_a_second_go_build_compiles_nothing_in_a_kept_home(place, tier):
    place.write("ws/go.mod", "module example.org/shop\n")
    place.write("ws/shop.go", "package shop\n")
    line = "go build -v 2>&1"

    assert place.inside(line, tier, "--keep-home") == "example.org/shop\n"
    assert place.inside(line, tier, "--keep-home") == ""
    assert place.inside(line, tier) == "example.org/shop\n"
