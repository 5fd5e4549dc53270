"""Build the normaliser's table of code points from Unicode's own data.

    pip install unicodedata2
    python scripts/build_folds.py confusables.txt

`confusables.txt` is the data file of Unicode Technical Standard 39. The table is shipped rather than built at
run time so that scores do not depend on the Unicode version of the user's Python. Changing it changes what
every stored model reads.
"""

import re
import sys
from pathlib import Path

import numpy as np
import unicodedata2 as unicode
from safetensors.numpy import save_file

TABLE = Path(__file__).parent.parent / "src/comity/text/folds.safetensors"
BLOCK = 128
MAX_GROWTH = 4  # comity.text.folding sizes its buffers by this

# Letters that have no decomposition, but whose names say what they are: ø, ł, ᴅ, 🅓.
NAMED_LETTER = re.compile(
    r"(?:NEGATIVE \w+ |PARENTHESIZED )?LATIN (?:SMALL |CAPITAL )?LETTER "
    r"(?:SMALL CAPITAL |DOTLESS )?([A-Z]|AE|OE)"
    r"(?: WITH (?!SMALL).*)?|LATIN \w+ LIGATURE (OE)"
)


def read_confusables(path: Path) -> dict[str, str]:
    rows = re.findall(r"^(\w+) ;\t([\w ]+) ;", path.read_text(encoding="utf-8-sig"), re.MULTILINE)
    return {chr(int(source, 16)): "".join(chr(int(c, 16)) for c in like.split()) for source, like in rows}


def unaccented(text: str) -> str:
    return "".join(c for c in unicode.normalize("NFKD", text) if unicode.category(c) not in ("Mn", "Me"))


def latin_lookalike(letter: str, confusables: dict[str, str]) -> str | None:
    for form in (letter, letter.upper(), letter.lower()):
        like = unaccented(confusables.get(form, ""))
        if like.isascii() and like.isalpha():
            # The standard files capital I under l, and m under rn.
            return "i" if like == "l" and form.isupper() else like.lower().replace("rn", "m")
    return None


def fold(character: str, confusables: dict[str, str]) -> str:
    """Return what the word splitter should see in place of `character`."""
    category, name = unicode.category(character), unicode.name(character, "")
    if character.isspace() or name.endswith("FILLER") or name == "BRAILLE PATTERN BLANK":
        return " "
    if category in ("Cc", "Cf", "Mn", "Me"):
        return ""
    if character.isascii():
        return character
    if confusables.get(character) in ("'", "''"):
        return "'" if confusables[character] == "'" else '"'
    if named := NAMED_LETTER.fullmatch(name):
        return (named[1] or named[2]).lower()

    plain = unaccented(character)
    if plain != character and not (category == "So" and len(plain) > 1):  # ™ must not join the word before it
        return unicode.normalize("NFC", "".join(fold(part, confusables) for part in plain))
    if category[0] == "L":
        if like := latin_lookalike(character, confusables):
            return like
        return unaccented(character.casefold())
    if category == "Nd":
        return str(unicode.digit(character))
    if category == "Mc":
        return character
    return f" {character} " if category == "So" else " "


def main() -> None:
    confusables = read_confusables(Path(sys.argv[1]))
    entries = np.zeros(sys.maxunicode + 1, np.uint32)  # 0 keeps a character; otherwise offset << 8 | length
    replacements = bytearray(b"\0")
    offsets: dict[bytes, int] = {}
    for point in range(len(entries)):
        source = chr(point).encode("utf-8", "surrogatepass")
        folded = fold(chr(point), confusables).encode()
        if folded != source and len(folded) <= MAX_GROWTH * len(source):
            if folded not in offsets:
                offsets[folded] = len(replacements)
                replacements += folded
            entries[point] = offsets[folded] << 8 | len(folded)

    blocks, block_of = np.unique(entries.reshape(-1, BLOCK), axis=0, return_inverse=True)
    arrays = {
        "block_of": block_of.astype(np.uint16),
        "blocks": blocks,
        "replacements": np.frombuffer(replacements, np.uint8),
    }
    save_file(arrays, TABLE, {"unicode": unicode.unidata_version})
    print(f"Unicode {unicode.unidata_version}: {TABLE.stat().st_size:,} bytes in {TABLE}")


if __name__ == "__main__":
    main()
