"""Reading an email and its attachments."""

from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import parseaddr
from pathlib import Path
from typing import Any

from wfkit import InputError, tool
from wfkit._errors import require_extra
from wfkit.recipes._mail import storable
from wfkit.recipes._orders._attachments import MOST_CHARACTERS, read_attachment
from wfkit.recipes._orders._system import OrderSystem

_MOST_BYTES = 20_000_000


def require_pypdf() -> None:
    require_extra("orders", "pdf", "pypdf")


@tool(retries=0)
def open_email(email: Any, *, world: OrderSystem) -> dict[str, str] | None:
    """The `sender` and `text` of an .eml file, or the `problem` with it."""
    email = world._delivered if email is None else email
    if email is None:
        return None
    if not isinstance(email, bytes):
        try:
            with Path(email).expanduser().open("rb") as file:
                email = file.read(_MOST_BYTES + 1)
        except (OSError, TypeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "give an .eml file's path, or its bytes"
            raise InputError(f"Cannot read the email {email!r:.100}: {cause}.") from None
    if len(email) > _MOST_BYTES:
        return {"problem": f"The email is over {_MOST_BYTES // 10**6} MB."}
    try:
        message = message_from_bytes(email.removeprefix(b"\xef\xbb\xbf"), policy=policy.default)
        sender = parseaddr(str(message["From"] or ""))[1]
        parts = [str(message["Subject"] or ""), _body_of(message)]
        for text, problem in map(read_attachment, message.walk()):
            parts.append(text)
            if problem := problem or too_long("".join(parts)) or "":
                return {"problem": storable(problem)}
    except Exception as error:  # A damaged email makes the parser raise errors of every kind.
        return {"problem": f"The email is damaged ({error!s:.100})."}
    return {"sender": sender, "text": storable("\n\n".join(filter(None, parts)))}


def too_long(text: str) -> str | None:
    over = len(text) > MOST_CHARACTERS
    return f"The email has over {MOST_CHARACTERS:,} characters." if over else None


def _body_of(message: EmailMessage) -> str:
    if (body := message.get_body(("plain", "html"))) is None:
        return ""
    # Chinese mail programs say gb2312 for text that needs its successors.
    if body.get_content_charset() in ("gb2312", "gbk"):
        body.set_param("charset", "gb18030")
    elif body.get_content_charset() is None:
        body.set_param("charset", "utf-8")
    text: str = body.get_content().strip()
    if body.get_content_subtype() != "html":
        return text
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(text)
    page.strip_tags(["head", "script", "style"])
    return page.text(separator=" ") or ""
