"""Keys typed in a seed's query, which a site may repeat in every link."""

from esx import Secrets


class Keys:
    """Masks them in the URLs that are stored, and puts them back for a request."""

    def __init__(self, secrets: Secrets, seed: str) -> None:
        self._secrets = secrets
        pairs = zip(_parameters(secrets.reveal(seed)), _parameters(seed), strict=False)
        self._masks = {real: masked for real, masked in pairs if real != masked}

    def mask(self, url: str) -> str:
        return _replace(url, self._masks)

    def for_request(self, url: str) -> str:
        """A masked URL whose keys the fetcher knows."""
        real = _replace(url, {masked: real for real, masked in self._masks.items()})
        return url if real == url else self._secrets.hide(real)


def _parameters(url: str) -> list[str]:
    return url.partition("?")[2].split("&")


def _replace(url: str, parameters: dict[str, str]) -> str:
    if not parameters or "?" not in url:
        return url
    return f"{url.partition('?')[0]}?{'&'.join(parameters.get(p, p) for p in _parameters(url))}"
