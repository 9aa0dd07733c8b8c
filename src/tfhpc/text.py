"""Making other people's text safe to print."""


def printable(text: str, instead: str | None = None) -> str:
    """Return the text without the characters that a terminal would obey or could not show.

    Each one is replaced by `instead`. By default it is written as Python's escape, such as `\\n`,
    so that two different file names never look the same.
    """
    if text.isprintable():
        return text
    return "".join(_shown(character, instead) for character in text)


def _shown(character: str, instead: str | None) -> str:
    if character.isprintable():
        return character
    if instead is not None:
        return instead
    # Python reads a byte of a file name that is not UTF-8 as one of these code points.
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return ascii(character)[1:-1]
