"""An HTML page that needs no other file.

It is built as a tree and never from strings of markup, so comments and names can only be text in it.
"""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

# What HTML forbids or UTF-8 cannot encode, and the marks that would show a comment in another order.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: break-word }
h2 { margin-top: 2.5rem }
p { margin: .3rem 0 }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #8884; text-align: right; vertical-align: top }
th:first-child { text-align: left; min-width: 7rem; overflow-wrap: anywhere }
small { display: block; opacity: .7; white-space: nowrap }
.legend span { margin-right: 1.2rem }
summary { cursor: pointer; margin: .4rem 0 }
"""


def new_page(title: str, style: str) -> tuple[Element, Element]:
    """Return a page and its body. `style` adds to the style that all reports share."""
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add_text(head, "title", title)
    add_text(head, "style", _STYLE + style)
    return page, body


def add_text(parent: Element, tag: str, text: str) -> Element:
    element = SubElement(parent, tag)
    element.text = _UNSHOWABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return element


def page_bytes(page: Element) -> bytes:
    return b"<!DOCTYPE html>\n" + tostring(page, "unicode", "html").encode()
