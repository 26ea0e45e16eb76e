"""Users' text, made safe to show."""


def printable(text: str, keep: str = "\n") -> str:
    """`text` with its control and direction characters spelled out, but for those in `keep`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in text)
