"""A gateway that checks AWS signatures by the published algorithm, without botocore."""

import hmac
import re
from hashlib import sha256
from urllib.parse import parse_qsl, quote

from support.loopback import Request, json_response
from support.proxy import Proxy

KEYS = {"AKIDFIRST": "first-dummy-secret", "AKIDSECOND": "second-dummy-secret"}
TOKEN = "dummy-session-token-0123456789"
_AUTHORIZATION = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"


def dummy_environment(folder) -> dict[str, str]:
    """The first key in the environment, the second in a profile, and nothing of this machine's."""
    profile = f"aws_access_key_id=AKIDSECOND\naws_secret_access_key={KEYS['AKIDSECOND']}"
    (folder / "aws").write_text(f"[second]\n{profile}\n")
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "none"),
        "BOTO_CONFIG": str(folder / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "aws"),
        "AWS_ACCESS_KEY_ID": "AKIDFIRST",
        "AWS_SECRET_ACCESS_KEY": KEYS["AKIDFIRST"],
        "AWS_SESSION_TOKEN": TOKEN,
    }


class Gateway(Proxy):
    """Passes on only what `key` signed for this region and service."""

    def __init__(self, upstream: str, key="AKIDFIRST", region="eu-west-1", service="es"):
        self._key, self._scope = key, f"{region}/{service}/aws4_request"
        self.refused = 0
        super().__init__(upstream)

    def respond(self, request: Request):
        found = re.fullmatch(_AUTHORIZATION, request.headers.get("Authorization", ""))
        canonical = _canonical_request(request, found[3] if found else "host")
        if found and found[1] == self._key and found[4] == self._signature(request, canonical):
            assert {"host", "x-amz-date", "x-amz-content-sha256"} <= {*found[3].split(";")}
            return super().respond(request)
        self.refused += 1
        message = f"The signature does not match.\n\nThe Canonical String was\n'{canonical}'"
        return json_response({"message": message}, 403)

    def _signature(self, request: Request, canonical: str) -> str:
        moment = request.headers["X-Amz-Date"]
        scope = f"{moment[:8]}/{self._scope}"
        key = f"AWS4{KEYS[self._key]}".encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        text = "\n".join(
            ["AWS4-HMAC-SHA256", moment, scope, sha256(canonical.encode()).hexdigest()]
        )
        return hmac.digest(key, text.encode(), "sha256").hex()


def _canonical_request(request: Request, signed: str) -> str:
    pairs = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    query = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in pairs)
    return "\n".join(
        [
            request.method,
            quote(request.path),  # For every service but S3, the path is escaped a second time.
            "&".join(f"{name}={value}" for name, value in query),
            "".join(f"{name}:{request.headers[name].strip()}\n" for name in signed.split(";")),
            signed,
            sha256(request.body).hexdigest(),
        ]
    )
