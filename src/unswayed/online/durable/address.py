"""Where a durable policy lives: in an SQLite file, or under a name in a PostgreSQL database."""

import os
import re
import urllib.parse
from dataclasses import dataclass, field

from unswayed.core.errors import InputError, import_extra

_SCHEME = re.compile(r"\s*([A-Za-z][\w+]+):/")  # one letter is a Windows drive
# libpq's keywords, or a URL with something before it, such as a quote or `jdbc:`.
_OTHER_FORM = re.compile(r"(^|\s)(password|dbname)\s*=|postgres(ql)?(\+\w+)?:/")
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?(://.*)", re.DOTALL)
_POLICY = re.compile(r"([?&])policy=([^&@]*)(?:&|$)")
_LONGEST_NAME = 200


def is_url(place: object) -> bool:
    """Whether this is a database's address. It may hold a password, so no message may quote it."""
    text = os.fspath(place) if isinstance(place, os.PathLike) else place
    return isinstance(text, str) and bool(_SCHEME.match(text) or _OTHER_FORM.search(text))


@dataclass(frozen=True)
class Address:
    """A policy in PostgreSQL. Its text and its `repr` leave the password out."""

    url: str = field(repr=False)
    database: str  # the URL without its password and options
    name: str | None

    def __str__(self) -> str:
        return self.database if self.name is None else f"{self.database}?policy={self.name}"

    @classmethod
    def checked(cls, place: str | os.PathLike[str], name: str | None = None) -> Address:
        """The name may also be in the URL, as `?policy=NAME`."""
        if not (match := _POSTGRES.fullmatch(os.fspath(place).strip())):
            raise InputError("a database's address is a string like postgresql://user@host/db")
        url = f"postgresql{match[1]}"  # without the driver that SQLAlchemy's URLs name
        if inside := _POLICY.search(url):
            url = (url[: inside.end(1)] + url[inside.end() :]).rstrip("?&")
            if name not in (None, named := urllib.parse.unquote(inside[2])):
                raise InputError(f"the policy is named twice, as {name!r} and {named!r}")
            name = named
        is_text = isinstance(name, str) and name.isprintable()
        if name is not None and not (is_text and 0 < len(name) <= _LONGEST_NAME):
            raise InputError(f"a policy's name is 1 to {_LONGEST_NAME} printable characters")
        return cls(url, _without_secrets(url), name)


def _without_secrets(url: str) -> str:
    """A password with a bare `@` or `/` is read as part of the host, which errors would quote."""
    psycopg = import_extra("psycopg", "postgres")
    try:
        parts = psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.Error, UnicodeError:  # which quotes the text
        parts = {"host": "@"}
    user, host, port, database = (parts.get(key, "") for key in ("user", "host", "port", "dbname"))
    if "@" in host + database or not re.fullmatch(r"[\d,]*", port):
        raise InputError(
            "the database's URL cannot be read: it is like postgresql://user:password@host/db, "
            "with libpq's options, and with any @ : / ? or % in the password percent-encoded"
        )
    server = urllib.parse.quote(host, safe=",:") + (port and f":{port}")
    return f"postgresql://{user and f'{user}@'}{server}/{database}"
