"""A database's URL taken apart, so that its secrets can be kept out of every message."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from sqlaudit.errors import AuditError

_URL = re.compile(r"\s*(?:jdbc:)?([A-Za-z][A-Za-z0-9]*)(?:\+\w+)?://(.*)", re.DOTALL)
_HOST = r"(\[[\w:]+\]|[\w.%-]*)(?::(\d+))?"
_HOSTS = rf"{_HOST}(?:,{_HOST})*"
# People paste passwords unescaped, so the last @ ends one, unless it is in an option's value.
_HOST_AND_OPTIONS = re.compile(rf"{_HOSTS}(/[^@?]*)?[?;][\w-]+=")
_PLACE = re.compile(rf"(?P<hosts>{_HOSTS})(?:/(?P<path>[^?;]*))?(?:[?;](?P<query>.*))?", re.DOTALL)
_PAIR = re.compile(r"\s*(\w+)\s*=\s*(?:'((?:\\.|[^'])*)'|(\S*))")  # libpq's key=value
_SECRET = re.compile(
    r"""(?:pass(?:word|wd|code|phrase)|pwd|token|secret|credentials?|headers|private_key)="""
    r"""(?:'((?:\\.|[^'])*)'|([^\s&;'"]+))|\w\w:/+[^\s:/@]*:(\S+)@""",
    re.IGNORECASE,
)
_SECRET_OPTION = re.compile("pass|pwd|token|secret|credential|headers|private", re.IGNORECASE)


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
        """None if the text is neither a URL nor one of libpq's connection strings."""
        url = _URL.fullmatch(text)
        if not url:
            pairs = {key: re.sub(r"\\(.)", r"\1", a or b) for key, a, b in _PAIR.findall(text)}
            if _PAIR.sub("", text).strip() or not {"host", "dbname", "service"} & set(pairs):
                return None
            host, name = pairs.pop("host", None), pairs.pop("dbname", "")
            secrets = (pairs.get("password", ""), *_secrets_in(text))
            return cls("postgresql", None, None, host, None, name, pairs, secrets)
        scheme, rest = url[1].lower(), url[2]
        starts = [0, *(at.end() for at in re.finditer("@", rest))]
        start = next((i for i in starts if _HOST_AND_OPTIONS.match(rest, i)), starts[-1])
        user, _, password = rest[:start].removesuffix("@").partition(":")
        place = _PLACE.fullmatch(rest, start)
        if not place:
            raise AuditError(f"Cannot read the URL. Write {scheme}://user:password@host:port/name.")
        parts = (part.partition("=") for part in re.split("[&;]", place["query"] or "") if part)
        options = {key: unquote(value) for key, _, value in parts}
        hosts, ports = zip(*re.findall(f"(?:^|,){_HOST}", place["hosts"]), strict=True)
        if len(ports) > 1:
            options["port"], ports = ",".join(ports), ("",)
        return cls(
            scheme,
            unquote(user) or None,
            unquote(password) or None,
            unquote(",".join(host.strip("[]") for host in hosts)) or None,
            int(ports[0]) if ports[0] else None,
            unquote(place["path"] or ""),
            options,
            (password, *(v for k, v in options.items() if _SECRET_OPTION.search(k))),
        )

    def typed_options(self, readers: Mapping[str, Callable[[str], Any]]) -> dict[str, Any]:
        """The options under their Python names. Those that have no reader stay text."""
        options = {}
        for written, text in self.options.items():
            key = written.replace("-", "_").lower()
            try:
                options[key] = readers.get(key, str)(text)
            except (KeyError, ValueError):
                options[key] = None  # refused outside the handler, whose error shows the value
            if options[key] is None:
                raise AuditError(f"Cannot read the value of {written!r} in the URL.")
        return options

    def __repr__(self) -> str:
        port = f":{self.port}" if self.port else ""
        return f"{self.scheme}://{self.host or ''}{port}/{self.path}"


def boolean(text: str) -> bool:
    return {"false": False, "0": False, "no": False, "true": True, "1": True, "yes": True}[
        text.lower()
    ]


def _secrets_in(text: str) -> tuple[str, ...]:
    return tuple("".join(found) for found in _SECRET.findall(text))


def masked(message: str, *given: str | Address | None) -> str:
    """The message without any password or token that it holds, or that the `given` texts do."""
    secrets: set[str] = set()
    for text in filter(None, (message, *given)):
        with suppress(AuditError):
            address = Address.parse(text) if isinstance(text, str) else text
            secrets.update(address.secrets if address else ())
        secrets.update(_secrets_in(str(text)))
    forms = set()
    for written in secrets - {""}:
        secret = unquote(written)
        forms |= {written, secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]}
    for form in sorted(forms, key=len, reverse=True):
        message = message.replace(form, "***")
    return message
