"""Making a user's text, such as the name of a file, safe to print."""


def printable(text: str) -> str:
    """Return the text with an escape, such as `\\n`, for each character that a log cannot show."""
    if text.isprintable():
        return text
    return "".join(_shown(character) for character in text)


def _shown(character: str) -> str:
    if character.isprintable():
        return character
    # Python reads a byte of a file name that is not UTF-8 as one of these code points.
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return ascii(character)[1:-1]
