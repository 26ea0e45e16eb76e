"""Who may do what. A client cannot read the statistics, which tell an attacker when to strike."""

import base64
import contextlib
import enum
import hashlib
import os
import re
import secrets
from pathlib import Path

from unswayed.core.errors import InputError
from unswayed.storage.atomic import PRIVATE

_TOKEN = re.compile(r"[\w.~+/=-]{16,}", re.ASCII)


class Role(enum.Flag):
    CLIENT = 1  # decides and rewards
    MONITOR = 2  # reads
    ADMIN = 7  # does both, and makes changes


_VARIABLES = {f"UNSWAYED_{name}_TOKEN": role for name, role in Role.__members__.items()}


class Tokens:
    """Only digests are kept and compared, so the time that a check takes gives nothing away."""

    def __init__(self, variables: dict[str, str], origin: str) -> None:
        self.origin = origin
        self._roles: dict[bytes, Role] = {}
        for variable, role in _VARIABLES.items():
            for token in variables[variable].split(",") if variable in variables else ():
                if not _TOKEN.fullmatch(token := token.strip()):
                    raise InputError(
                        f"{variable} in {origin} should be 16 or more letters and digits, such as "
                        "`openssl rand -hex 32` prints"
                    )
                if self._roles.setdefault(_digest(token.encode()), role) != role:
                    raise InputError(f"{variable} in {origin} is also the token of another role")
        if not self._roles:
            raise InputError(f"{origin} holds no token; delete it, and new ones will be made")

    def role(self, authorization: bytes, is_read: bool) -> Role | None:
        """A browser gives the token as a password. It would send that along with any site's form,
        so it serves only for reading."""
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() == b"bearer":
            return self._roles.get(_digest(token.strip()))
        if scheme.lower() == b"basic" and is_read:
            with contextlib.suppress(ValueError):
                return self._roles.get(_digest(base64.b64decode(token).partition(b":")[2]))
        return None


def _digest(token: bytes) -> bytes:
    return hashlib.blake2s(token).digest()


def load_tokens(path: Path) -> Tokens:
    """From the environment if it has any, or else from a private file, which is made if need be."""
    if given := {name: os.environ[name] for name in _VARIABLES if name in os.environ}:
        return Tokens(given, "the environment")
    if not path.exists():
        _create(path)
    lines = (line.partition("=") for line in path.read_text("utf-8-sig", "replace").splitlines())
    return Tokens({name.strip(): value for name, _, value in lines}, str(path))


def _create(path: Path) -> None:
    """Servers that start together must all end with one whole file."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(8)}")
    try:
        draft.touch(PRIVATE, exist_ok=False)
        draft.write_text("".join(f"{name}={secrets.token_hex(32)}\n" for name in _VARIABLES))
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(draft)
    except OSError as error:
        advice = f"set {', '.join(_VARIABLES)} instead"
        raise InputError(f"cannot write {path}: {error.strerror}; {advice}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
