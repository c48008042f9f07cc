"""Keys and credentials for a nats-server, made with files in the current folder."""

import base64
import binascii
import json
import os
import subprocess
from pathlib import Path


def openssl(*words, **options):
    return subprocess.run(["openssl", *words], check=True, capture_output=True, **options).stdout


class NatsKey:
    """An Ed25519 key of an operator ("O"), an account ("A") or a user ("U"), as NATS spells it."""

    def __init__(self, kind):
        self.path = f"{kind}{os.urandom(4).hex()}.der"
        openssl("genpkey", "-algorithm", "ed25519", "-outform", "DER", "-out", self.path)
        public = openssl("pkey", "-inform", "DER", "-in", self.path, "-pubout", "-outform", "DER")
        letter = ord(kind) - ord("A")
        self.public = self.spell(bytes([letter << 3]) + public[-32:])
        start = (ord("S") - ord("A")) << 11 | letter << 6
        self.seed = self.spell(start.to_bytes(2, "big") + Path(self.path).read_bytes()[-32:])

    @staticmethod
    def spell(data):
        data += binascii.crc_hqx(data, 0).to_bytes(2, "little")
        return base64.b32encode(data).decode().rstrip("=")

    def issue(self, subject, **claims):
        def encode(data):
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "nats": {"version": 2, **claims}}
        text = ".".join(encode(json.dumps(part).encode()) for part in (head, body))
        Path("claims").write_text(text)
        key = ["-inkey", self.path, "-keyform", "DER"]
        return f"{text}.{encode(openssl('pkeyutl', '-sign', '-rawin', '-in', 'claims', *key))}"


def trust(user):
    """The settings of a server that lets the user in, and the user's file of credentials."""
    operator, system, account = map(NatsKey, "OAA")
    free = {"subs": -1, "data": -1, "payload": -1}
    limits = {**free, "conn": -1, "disk_storage": -1, "streams": -1}
    accounts = {
        system.public: operator.issue(system, type="account"),
        account.public: operator.issue(account, type="account", limits=limits),
    }
    return (
        f"operator: {operator.issue(operator, type='operator')}\nresolver: MEMORY\n"
        f"system_account: {system.public}\nresolver_preload: {json.dumps(accounts)}",
        f"-----BEGIN NATS USER JWT-----\n{account.issue(user, type='user', **free)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n",
    )
