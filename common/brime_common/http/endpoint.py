"""Where a service is, and the key that may go there and nowhere else."""

import re
from functools import cached_property
from urllib.parse import quote, urlsplit

from brime_common.errors import InvalidInput
from brime_common.fingerprints import fingerprint

_SHORTEST_REAL_KEY = 12  # masking a shorter one, such as "test", would damage answers


class Secret(str):
    """Stays out of tracebacks that show local variables, which they do through `repr`."""

    def __repr__(self) -> str:
        return "'***'"


class Endpoint:
    def __init__(self, api_key: str, base_url: str) -> None:
        # Quotes come along when a key is pasted from code, or read from an env file that no shell parses.
        self._key = api_key = Secret(api_key.strip().strip("\"'`‘’“”").strip())
        if not re.fullmatch(r"[!-~]+", self._key):
            raise InvalidInput("api_key: has a space or a character that no key has; paste it again")
        self.base_url = normalise_base_url(base_url)
        self.authorization = Secret(f"Bearer {self._key}")

    @cached_property
    def account(self) -> str:
        """Tells accounts apart without revealing their keys."""
        return fingerprint(self.base_url, self._key)

    def owns(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self.base_url)[:2]

    def mask(self, text: str) -> str:
        """Hide the key, should a reply echo it."""
        if len(self._key) < _SHORTEST_REAL_KEY:
            return text
        text = text.replace(self._key, "***")
        may_be_escaped = "\\u00" in text or any(char in self._key for char in '/"\\')
        return self._escaped_key.sub("***", text) if may_be_escaped else text

    @cached_property
    def _escaped_key(self) -> re.Pattern[str]:
        """The key as JSON may spell it: any character as \\u00XX, and three of them after a backslash."""

        def spellings(char: str) -> str:
            backslash = r"\\?" if char in '/"\\' else ""
            return rf"(?:{backslash}{re.escape(char)}|\\u(?i:{ord(char):04x}))"

        return re.compile("".join(map(spellings, self._key)))


def normalise_base_url(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        host = (parts.hostname or "").encode("idna").decode()
        port = "" if parts.port is None else f":{parts.port}"
        path = quote(parts.path.rstrip("/").removesuffix("/v1"), safe="/%:@")
    except ValueError:
        raise InvalidInput("base_url: has a malformed host, port or path") from None
    # The URL is not repeated in these messages: it may hold a password, or a key in the wrong field.
    if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", host):
        raise InvalidInput("base_url: must look like https://host[:port][/path]")
    if parts.username is not None or parts.query or parts.fragment:
        raise InvalidInput("base_url: must not have a user name, a query or a fragment")
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{path}"
