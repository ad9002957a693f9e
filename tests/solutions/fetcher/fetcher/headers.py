"""Read the response headers that steer retries and caching."""


def retry_after(value: str | None) -> float | None:
    """The seconds in a Retry-After header: decimal digits, with any spaces around them.

    Anything else gives None: no header, a date, a negative number or a fraction.

    >>> retry_after("120"), retry_after("soon")
    (120.0, None)
    """
    text = (value or "").strip()
    return float(text) if text.isdecimal() else None


def lifetime(cache_control: str | None) -> int | None:
    """The seconds for which a response stays fresh, or None if it must not be stored.

    Directives are separated by commas, in any order and any case. The first of these rules that applies wins:
    1. no-store gives None.
    2. no-cache gives 0.
    3. max-age=N, where N is decimal digits, gives N.
    4. Anything else, or no header, gives 0.

    >>> lifetime("public, max-age=60"), lifetime("no-store"), lifetime(None)
    (60, None, 0)
    """
    directives = [part.strip() for part in (cache_control or "").lower().split(",")]
    if "no-store" in directives:
        return None
    if "no-cache" in directives:
        return 0
    for directive in directives:
        name, _, seconds = directive.partition("=")
        if name == "max-age" and seconds.isdecimal():
            return int(seconds)
    return 0
