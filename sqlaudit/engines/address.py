"""A database URL taken apart, so that its secrets can be kept out of every message."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NoReturn
from urllib.parse import quote, quote_plus, unquote

from sqlaudit.errors import AuditError

_URL = re.compile(r"\s*(?:jdbc:)?([A-Za-z][A-Za-z0-9]*)(?:\+\w+)?://(.*)", re.DOTALL)
# People paste passwords unescaped, so the last @ ends one, unless it is in an option's value.
_HOST_AND_OPTIONS = re.compile(r"(\[[\w:]+\]|[\w.-]*)(:\d+)?(/[^@?]*)?[?;][\w-]+=")
_PLACE = re.compile(r"(\[[^\]]*\]|[^:/?;]*)(?::(\d+))?(?:/([^?;]*))?(?:[?;](.*))?", re.DOTALL)
_SECRET_OPTION = re.compile("pass|pwd|token|secret", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Address:
    scheme: str
    user: str | None = None
    password: str | None = None
    host: str | None = None
    port: int | None = None
    path: str = ""
    options: dict[str, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Address | None":
        """None if the text is not a URL."""
        url = _URL.fullmatch(text)
        if not url:
            return None
        scheme, rest = url[1].lower(), url[2]
        starts = [0, *(at.end() for at in re.finditer("@", rest))]
        start = next((i for i in starts if _HOST_AND_OPTIONS.match(rest, i)), starts[-1])
        user, _, password = rest[:start].removesuffix("@").partition(":")
        place = _PLACE.fullmatch(rest, start)
        if not place:
            raise AuditError(f"Cannot read the URL. Write {scheme}://user:password@host:port/name.")
        host, port, path, query = place.groups("")
        pairs = [part.partition("=") for part in re.split("[&;]", query) if part]
        hidden = [password, *(value for key, _, value in pairs if _SECRET_OPTION.search(key))]
        return cls(
            scheme,
            unquote(user) or None,
            unquote(password) or None,
            unquote(host.strip("[]")) or None,
            int(port) if port else None,
            unquote(path),
            {key: unquote(value) for key, _, value in pairs},
            tuple(filter(None, hidden)),
        )

    def __repr__(self) -> str:
        port = f":{self.port}" if self.port else ""
        return f"{self.scheme}://{self.host or ''}{port}/{self.path}"


def masked(text: str, secrets: Iterable[str]) -> str:
    forms = set()
    for written in secrets:
        secret = unquote(written)
        forms |= {written, secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***")
    return text


def raise_alone(error: BaseException) -> NoReturn:
    """Raise with no link to the driver's exception, which `from None` would only hide."""
    try:
        raise error from None
    except BaseException:
        error.__context__ = None
        raise
