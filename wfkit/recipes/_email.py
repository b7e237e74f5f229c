"""Reading an email and the PDFs that come with it."""

import io
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import parseaddr
from pathlib import Path
from typing import Any

from wfkit import InputError, tool
from wfkit.recipes._mail import storable
from wfkit.recipes._office import Office

_MOST_BYTES, _MOST_PAGES, _MOST_CHARACTERS = 20_000_000, 20, 30_000


class _Unreadable(Exception):
    """Only a person can make something of this email."""


@tool(retries=0)
def open_email(email: Any, *, world: Office) -> dict[str, str] | None:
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
        sender, text = parseaddr(str(message["From"] or ""))[1], _text_of(message)
    except _Unreadable as error:
        return {"problem": str(error)}
    except Exception as error:  # Damaged files make both parsers raise errors of every kind.
        return {"problem": f"The email or its PDF is damaged or locked ({error!s:.100})."}
    return {"sender": sender, "text": storable(text)}


def too_long(text: str) -> str | None:
    over = len(text) > _MOST_CHARACTERS
    return f"The email has over {_MOST_CHARACTERS:,} characters." if over else None


def _text_of(message: EmailMessage) -> str:
    parts = [str(message["Subject"] or "")]
    if (body := message.get_body(("plain", "html"))) is not None:
        # Chinese mail programs say gb2312 for text that needs its successors.
        if body.get_content_charset() in ("gb2312", "gbk"):
            body.set_param("charset", "gb18030")
        elif body.get_content_charset() is None:
            body.set_param("charset", "utf-8")
        parts.append(body.get_content().strip())
        if body.get_content_subtype() == "html":
            from selectolax.lexbor import LexborHTMLParser

            page = LexborHTMLParser(parts[-1])
            page.strip_tags(["head", "script", "style"])
            parts[-1] = page.text(separator=" ") or ""
    for part in message.walk():
        name = part.get_filename() or "attachment"
        if part.get_content_type() == "application/pdf" or name.lower().endswith(".pdf"):
            parts.append(f"{name}:\n{_pdf_text(part.get_payload(decode=True), name[:100])}")
    return "\n\n".join(filter(None, parts))


def _pdf_text(content: Any, name: str) -> str:
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(content)).pages
    if len(pages) > _MOST_PAGES:
        raise _Unreadable(f"{name} has over {_MOST_PAGES} pages.")
    text = "\n".join(page.extract_text() for page in pages).strip()
    if not text:
        raise _Unreadable(f"{name} holds no text. It may be a scan.")
    return text
