"""Keeps the password of a store's address out of messages, files and MLflow."""

import re
from urllib.parse import quote

HIDDEN = "***"
SCHEME = re.compile(r"[\w+.-]+://")
_IN_TEXT = re.compile(r"(://[^:/\s]*:)\S+(?=@)|((?:password|pwd)=)[^&\s'\"]+", re.IGNORECASE)
_IN_QUERY = re.compile(r"((?:password|pwd)\s*=)([^&]*)", re.IGNORECASE)
_ADDRESS_SETTING = re.compile(r"(.*?\b(?:uri|url|address)\s*[=:]\s*['\"]?)(.*)", re.DOTALL)


def redact(text: str) -> str:
    """Hide the password of any well-formed URI in a sentence or a command."""
    return _IN_TEXT.sub(lambda match: f"{match[1] or match[2]}{HIDDEN}", text)


def redact_address(address: str) -> str:
    """Hide the password of one address as it was typed, even with spaces or without a scheme."""
    before, password, after = _split(_IN_QUERY.sub(rf"\1{HIDDEN}", address))
    return before + HIDDEN + after if password else before + after


def redact_argument(argument: str) -> str:
    """Hide the password in one word of a command line, such as `tracking.uri=…`."""
    if match := _ADDRESS_SETTING.fullmatch(argument):
        return match[1] + redact_address(match[2])
    return redact(argument)


def encode_password(uri: str) -> str:
    """Percent-encode the signs in a password at which a driver, or `redact`, would cut it."""
    uri = _IN_QUERY.sub(lambda match: match[1] + quote(match[2], safe="%+"), uri)
    before, password, after = _split(uri)
    return before + quote(password, safe="%") + after


def _split(address: str) -> tuple[str, str, str]:
    """The text before the password, the password, and the text after it."""
    scheme = SCHEME.match(address)
    end = address.rfind("@")
    colon = address.find(":", scheme.end() if scheme else 0, max(end, 0))
    if colon < 0 or address.startswith("sqlite:"):
        return address, "", ""
    return address[: colon + 1], address[colon + 1 : end], address[end:]
