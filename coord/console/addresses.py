"""Addresses of pages. A name goes in the query, where any text is safe, so pages are siblings and links relative."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlencode
from zlib import crc32

from coord.resources import KINDS


def url(page: str, /, **query: object) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"./{page}{'?' if given else ''}{urlencode(given, errors='surrogatepass')}"


def url_of(kind: str, name: str) -> str:
    return url("resource", kind=kind, name=name) if kind in KINDS.values() else url(kind, name=name)


def fields(encoded: bytes) -> list[tuple[str, str]]:
    """Of a query or a form. Starlette's own parser would alter a name that has a lone surrogate."""
    try:
        return parse_qsl(encoded.decode(), errors="surrogatepass")
    except UnicodeError:
        raise ValueError("the address or the form is not UTF-8") from None


def wrapped(name: str) -> str:
    """For a form's field, in which a browser would change line ends and drop NUL."""
    return quote(name, errors="surrogatepass")


def unwrapped(value: str) -> str:
    return unquote(value, errors="surrogatepass")


def cursor_text(cursor: bytes, of: object) -> str:
    """With a checksum that ties it to the list that it is `of`, because people edit addresses."""
    return urlsafe_b64encode(crc32(cursor + ascii(of).encode()).to_bytes(4) + cursor).decode() if cursor else ""


def cursor(text: str, of: object) -> bytes:
    with suppress(ValueError):
        if cursor_text(found := urlsafe_b64decode(text)[4:], of) == text:
            return found
    raise ValueError("the address has no place in this list; remove its `after` to start from the first page")
