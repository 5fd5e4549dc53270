"""Build the tables of normaliser 2 from Unicode's own data.

    pip install unicodedata2
    python scripts/build_folds.py

The tables are shipped rather than built at run time, so that scores do not depend on the Unicode version of
the user's Python. Stored models depend on them: a change needs a new version of the normaliser. `folds-1` is
the frozen table of version 1, made from Unicode's names and the confusables of Unicode Technical Standard 39.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import unicodedata2 as unicode
from safetensors.numpy import save_file

from comity.text.unicode import MAX_GROWTH, SET_APART, read_table

TABLES = Path(__file__).parents[1] / "src/comity/text/tables"
BLOCK = 128
FOLDS_1 = read_table("folds-1")

TURNED = "ɐɔǝɟƃɥᴉɾʞɯɹʇʌʍʎəı˙"  # comity.text.normalising.disguises reads these.
PUNCTUATION = {
    **dict.fromkeys("“”„‟«»「」『』″", '"'),
    **dict.fromkeys("‘’‚‛ʼ′´", "'"),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("。｡।॥۔", ". "),
    **dict.fromkeys("，、،", ", "),
    **{"！": "! ", "？": "? ", "؟": "? ", "`": "", "_": " ", "ـ": "", "İ": "i"},
}
# Alphabets that a comment is far more likely to use as a fancy Latin font than for their own languages.
FONTS = ("CHEROKEE", "LISU", "COPTIC", "CANADIAN", "NEGATIVE", "PARENTHESIZED LATIN", "LATIN LETTER SMALL")
HALF_WIDTH_MARKS = {"\u3099": "ﾞ", "\u309a": "ﾟ"}
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL")
SAME_LETTER = {"ё": "е", "أ": "ا", "إ": "ا", "آ": "ا", "ى": "ي", "ة": "ه", "ँ": "ं", "़": ""}


def folded_1(character: str) -> str:
    entry = int(FOLDS_1["blocks"][FOLDS_1["block_of"][ord(character) >> 7], ord(character) & 127])
    return FOLDS_1["replacements"][entry >> 8 :][: entry & 255].tobytes().decode() if entry else character


def plain_form(character: str) -> str:
    """Return what `comity.text.normalising.cleaning` reads for a character."""
    category, name = unicode.category(character), unicode.name(character, "")
    if character in PUNCTUATION:
        return PUNCTUATION[character]
    if character.isspace() or name.endswith("FILLER") or name == "BRAILLE PATTERN BLANK" or category == "Cs":
        return " "
    decoration = name.startswith(("COMBINING", "VARIATION", "ARABIC", "HEBREW", "MONGOLIAN FREE"))
    if category in ("Cc", "Cf") or (category in ("Mn", "Me") and decoration):
        return ""
    if character.isascii() or character in TURNED or name.startswith("HANGUL LETTER"):
        return character
    phonetic = 0x180 <= ord(character) <= 0x2AF and not unicode.decomposition(character)
    if (name.startswith(FONTS) or phonetic) and folded_1(character).encode().isalpha():
        return folded_1(character)
    compatible = unicode.normalize("NFKC", character)
    if compatible != character and not (category == "So" and len(compatible) > 1):  # ™ must not join a word.
        return "".join(map(plain_form, compatible)).lower()
    return str(unicode.digit(character)) if category == "Nd" else character.lower()


def fold(character: str) -> str:
    """Return what the word splitter should see in place of a cleaned character."""
    category, name = unicode.category(character), unicode.name(character, "")
    if character.isascii() or name.startswith("LATIN"):
        return folded_1(character)
    if (
        category == "So"
        or name.startswith("EMOJI MODIFIER")
        or (category[0] == "L" and name.startswith(UNSPACED))
    ):
        katakana = 0x30A1 <= ord(character) <= 0x30F6
        return f" {chr(ord(character) - 0x60 * katakana)} "
    return SAME_LETTER.get(character, character) if category[0] in "LM" else " "


def table(replace: Callable[[str], str], encoding: str, dtype: str) -> dict[str, np.ndarray]:
    entries = np.zeros(sys.maxunicode + 1, np.uint32)
    replacements, offsets = [0], {}
    for point in range(len(entries)):
        source, replaced = chr(point), replace(chr(point))
        if replaced == f" {source} ":
            entries[point] = SET_APART
        elif replaced != source and len(replaced.encode()) <= MAX_GROWTH * len(
            source.encode(errors="surrogatepass")
        ):
            items = np.frombuffer(replaced.encode(encoding), dtype).tolist()
            if replaced not in offsets:
                offsets[replaced] = len(replacements)
                replacements += items
            entries[point] = offsets[replaced] << 8 | len(items)
    blocks, block_of = np.unique(entries.reshape(-1, BLOCK), axis=0, return_inverse=True)
    return {
        "block_of": block_of.astype(np.uint16),
        "blocks": blocks,
        "replacements": np.array(replacements, dtype),
    }


def compositions() -> dict[str, np.ndarray]:
    """Each letter and mark that Unicode composes, so that both spellings of `é` are read alike."""
    found = {}
    for character in map(chr, range(0x10000)):
        *start, mark = unicode.normalize("NFD", character)
        letter = unicode.normalize("NFC", "".join(start))
        if len(letter) == 1 and unicode.normalize("NFC", letter + mark) == character:
            form = plain_form(character)
            if len(form) == 1 and letter == plain_form(letter):
                for spelling in (mark, HALF_WIDTH_MARKS.get(mark, mark)):
                    found[ord(letter) << 21 | ord(spelling)] = ord(form)
    pairs = sorted(found)
    return {"pairs": np.array(pairs, np.uint64), "composed": np.array([found[p] for p in pairs], np.int32)}


if __name__ == "__main__":
    notes = {"unicode": unicode.unidata_version}
    save_file(table(plain_form, "utf-32-le", "<i4") | compositions(), TABLES / "forms-2.safetensors", notes)
    save_file(table(fold, "utf-8", "u1"), TABLES / "folds-2.safetensors", notes)
