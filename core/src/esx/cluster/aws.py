"""Sign requests for Amazon OpenSearch Service, with botocore's signer and credential chain."""

from hashlib import sha256
from urllib.parse import parse_qsl

from esx.cluster.connection import AwsSigning
from esx.errors import Unavailable, UsageError, describe
from esx.escapes import pip_install


class Signer:
    def __init__(self, signing: AwsSigning) -> None:
        try:
            from botocore.exceptions import BotoCoreError, ClientError
            from botocore.session import Session
        except ImportError:
            raise UsageError(
                f"Signing for AWS needs another package: {pip_install('esx-core[aws]')}"
            ) from None
        self._signing = signing
        self._faults = BotoCoreError, ClientError
        try:
            self._credentials = Session(profile=signing.profile).get_credentials()
            if self._credentials:
                self._credentials.get_frozen_credentials()
        except self._faults as error:
            raise UsageError(f"Cannot get AWS credentials: {describe(error)}") from None
        if not self._credentials:
            raise UsageError(
                "There are no AWS credentials. Name a profile, or set AWS_ACCESS_KEY_ID and"
                " AWS_SECRET_ACCESS_KEY."
            )

    def headers(
        self, method: str, url: str, host: str | None, body: bytes | None
    ) -> dict[str, str]:
        """Only the host and AWS's own headers are signed, since a proxy may change others."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        try:
            # This renews temporary credentials before they expire.
            credentials = self._credentials.get_frozen_credentials()
        except self._faults as error:
            raise Unavailable(f"Cannot renew the AWS credentials: {describe(error)}") from None
        signed = {"x-amz-content-sha256": sha256(body or b"").hexdigest()}
        if host:
            signed["host"] = host
        # botocore escapes `params` as AWS does, but takes a URL's query as it is spelled.
        place, _, query = url.partition("?")
        params = parse_qsl(query, keep_blank_values=True)
        request = AWSRequest(method, place, signed, params=params)
        SigV4Auth(credentials, self._signing.service, self._signing.region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}
