"""Each way to log in, and TLS. Every secret has SECRET in it, and no output ever does."""

import json
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fixtures import PATIENCE_S, ClusterTest, certify, eventually
from nats_keys import NatsKey, trust

PASSWORD = 'SECRET @:,/"\\%é#'


def users(password):
    spelt = json.dumps(password, ensure_ascii=False)
    return f"authorization {{ users: [{{user: ann, password: {spelt}}}] }}"


class SecretsTest(ClusterTest):
    def execute(self, line, status=0, **options):
        done = super().execute(line, status, timeout=PATIENCE_S, **options)
        self.assertNotIn(b"SECRET", done.stdout + done.stderr)
        return done

    def connects(self, url, *options):
        self.assertIn("has no workers", self.output(["cluster", "--nats", url, *options]))

    def is_refused(self, url, *options, saying):
        self.refuses(["cluster", "--nats", url, *options], saying)


class LoginTest(SecretsTest):
    def test_a_password_comes_from_a_file_the_environment_or_the_url(self):
        server = self.start_server(users(PASSWORD))
        for saved in ("{}", "{} \t\n \n", "\ufeff{}\r\n"):
            Path("password").write_bytes(saved.format(PASSWORD).encode())
            self.connects(server.url, "--user", "ann", "--password-file", "password")
        self.connects(f"nats://ann:{PASSWORD}@{server.address}")
        self.connects(f"ann:{quote(PASSWORD, safe='')}@{server.address},{server.address}")
        self.is_refused(server.url, saying="the server wants credentials")
        self.is_refused(f"nats://ann:SECRET@{server.address}", saying="refuses these credentials")
        self.environment["GPUBRIDGE_NATS_PASSWORD"] = PASSWORD
        self.connects(server.url, "--user", "ann")
        self.is_refused(server.url, "--user", "bob", saying="refuses these credentials")
        self.is_refused(server.url, saying="a password needs a user")

    def test_a_token_comes_from_a_file_the_environment_or_the_url(self):
        server = self.start_server('authorization { token: "SECRET,1" }')
        Path("token").write_text("SECRET,1\n")
        self.connects(f"nats://SECRET,1@{server.address}")
        self.environment["GPUBRIDGE_NATS_TOKEN"] = "SECRET,1"
        self.connects(server.url)
        self.is_refused(f"nats://SECRET@{server.address}", saying="just one of")
        self.environment["GPUBRIDGE_NATS_TOKEN"] = "SECRET,2"
        self.is_refused(server.url, saying="refuses these credentials")
        self.environment["GPUBRIDGE_NATS_USER"] = "ann"
        self.connects(server.url, "--token-file", "token")

    def test_a_credentials_file_holds_a_jwt_and_its_seed(self):
        user, other = map(NatsKey, "UU")
        settings, text = trust(user)
        server = self.start_server(settings)
        for saved in (text, text.replace("\n", "\r\n"), "\ufeff" + text):
            Path("creds").write_bytes(saved.encode())
            self.connects(server.url, "--credentials", "creds")
        for damaged in (
            text.replace(user.seed, other.seed),
            text.replace(user.seed, user.seed[:-6] + "SECRET"),
            text.partition("\n\n")[0],
            "SECRET",
            "",
        ):
            Path("creds").write_text(damaged)
            self.is_refused(server.url, "--credentials", "creds", saying="credentials")

    def test_a_signature_that_libnats_would_lose_is_made_again(self):
        # With this seed, the signature of the first challenge starts with a zero byte.
        seed = NatsKey.spell(b"\x95\x00" + bytes(32))
        Path("creds").write_text(f"eyJ{'a' * 60}\n{seed}\n")
        heard = []

        def challenge(listener):
            for nonce in ("283", "another"):
                with listener.accept()[0] as client:
                    info = {"nonce": nonce, "auth_required": True, "max_payload": 2**20}
                    client.sendall(f"INFO {json.dumps(info)}\r\n".encode())
                    with client.makefile() as lines, suppress(ConnectionResetError):
                        if line := lines.readline():
                            heard.append(json.loads(line.removeprefix("CONNECT ")).get("sig", ""))
                            lines.readline()
                            client.sendall(b"-ERR 'Authorization Violation'\r\n")

        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=challenge, args=[listener], daemon=True).start()
            url = f"nats://127.0.0.1:{listener.getsockname()[1]}"
            self.is_refused(url, "--credentials", "creds", saying="refuses these credentials")
        self.assertEqual([len(signature) for signature in heard], [86])

    def test_a_secret_in_the_wrong_place_is_not_shown(self):
        server = self.start_server()
        url = f"nats://ann:SECRET@{server.address}"
        Path("two").write_text("SECRET\nSECRET\n")
        Path("wide").write_text("SECRET", encoding="utf-16")
        for line, words in {
            f"cluster {url}": "goes after --nats",
            f"serve {url}": "goes after --nats",
            f"{url} cluster": "goes after --nats",
            f"cluster --nat={url}": "write --nats",
            "cluster --password=SECRET": "is not an option",
            f"cluster --nats {server.url} --cluster {url}": "a cluster's name",
            f"cluster --nats {server.url} --token-file SECRET": "cannot read the file",
            f"cluster --nats {server.url} --token-file two": "one line",
            f"cluster --nats {server.url} --token-file wide": "UTF-8",
            f"cluster --nats {server.url} --token-file /dev/null": "one line",
            f"cluster --nats {server.url} --credentials SECRET": "cannot read the file",
            f"cluster --nats {server.url} --tls-cert two --tls-key SECRET": "cannot read the file",
        }.items():
            with self.subTest(line):
                self.refuses(line, words)

    def test_a_worker_outlasts_its_server_but_not_its_password(self):
        server = self.start_server(users("SECRET"))
        nats = f"--nats nats://ann:SECRET@{server.address}"
        worker = self.serve(f"{nats} --verbose --lease 1s")
        server.halt()
        server.resume(users("SECRET"))
        eventually(lambda: "is back" in worker.log.read_text() and self.workers(nats))
        server.reload(users("another"))
        self.assertEqual(worker.wait(PATIENCE_S), 1)
        log = self.end(worker, status=1)
        self.assertIn("for good: Authorization Violation", log)
        self.assertNotIn("SECRET", log)


class TlsTest(SecretsTest):
    @classmethod
    def setUpClass(cls):
        cls.keys = cls.enterClassContext(tempfile.TemporaryDirectory())
        certify(f"{cls.keys}/ca")
        certify(f"{cls.keys}/stranger")
        certify(f"{cls.keys}/server", f"{cls.keys}/ca", "IP:127.0.0.1")
        certify(f"{cls.keys}/elsewhere", f"{cls.keys}/ca", "DNS:elsewhere.test")
        cls.trust = ["--tls-ca", f"{cls.keys}/ca.pem"]

    def tls(self, name, more=""):
        path = f"{self.keys}/{name}"
        return f'tls {{ cert_file: "{path}.pem", key_file: "{path}.key", timeout: 60, {more} }}\n'

    def shows(self, name, key=None):
        files = [f"{self.keys}/{name}.pem", "--tls-key", f"{self.keys}/{key or name}.key"]
        return [*self.trust, "--tls-cert", *files]

    def test_a_server_is_trusted_only_on_the_word_of_its_authority(self):
        server = self.start_server(self.tls("server") + users("SECRET"))
        login = f"ann:SECRET@{server.address}"
        self.connects(f"tls://{login}", *self.trust)
        self.connects(f"nats://{login}", *self.trust)
        for options in ([], ["--tls-ca", f"{self.keys}/stranger.pem"]):
            for scheme in ("tls", "nats"):
                self.is_refused(
                    f"{scheme}://{login}", *options, saying="unable to get local issuer"
                )
        self.is_refused(server.url, "--tls-ca", "cpu.yaml", saying="no certificate in PEM form")
        self.environment["SSL_CERT_FILE"] = f"{self.keys}/ca.pem"
        self.connects(f"tls://{login}")
        self.connects(f"tls://{login}", "--tls-ca", f"{self.keys}/stranger.pem")

    def test_a_certificate_for_another_name_is_refused(self):
        server = self.start_server(self.tls("elsewhere"))
        self.is_refused(server.url, *self.trust, saying="mismatch")

    def test_a_server_can_want_a_certificate_in_turn(self):
        server = self.start_server(self.tls("server", f'verify: true, ca_file: "{self.trust[1]}"'))
        self.connects(server.url, *self.shows("elsewhere"))
        self.is_refused(server.url, *self.trust, saying="certificate")
        self.is_refused(server.url, *self.shows("stranger"), saying="certificate")
        self.is_refused(server.url, *self.shows("elsewhere", "server"), saying="and its key")
        self.is_refused(server.url, "--tls-key", "cpu.yaml", saying="go together")

    def test_a_server_that_ends_in_the_handshake_is_not_a_bad_certificate(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))

        def hang_up():
            with listener.accept()[0] as peer:
                peer.sendall(b'INFO {"tls_required": true}\r\n')
                peer.recv(65536)

        threading.Thread(target=hang_up, daemon=True).start()
        url = f"tls://127.0.0.1:{listener.getsockname()[1]}"
        self.fails(f"cluster --nats {url}", "hung up in the TLS handshake")

    def test_plain_text_never_takes_the_place_of_tls(self):
        server = self.start_server(self.tls("server"))
        worker = self.serve(f"--nats {server.url} {' '.join(self.trust)} --lease 60s")
        server.halt()
        server.resume("debug: true\ntrace: true")
        log = server.folder / "log"
        eventually(lambda: log.read_text().count("Client connection closed") >= 2)
        self.is_refused(f"tls://{server.address}", saying="the server has none")
        self.is_refused(f"{server.url},TLS://{server.address}", saying="the server has none")
        self.is_refused(server.url, *self.trust, saying="the server has none")
        self.is_refused(f"tsl://{server.address}", saying="neither nats nor tls")
        self.assertNotIn("[CONNECT ", log.read_text())
        self.end(worker, signal.SIGKILL, status=-signal.SIGKILL)
