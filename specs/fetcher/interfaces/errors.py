"""What can go wrong with a request."""


class FetchError(Exception):
    """The base of this package's errors."""

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return False


class PaginationError(FetchError):
    """The pages of a collection cannot be followed."""


class NetworkError(FetchError):
    """No response arrived."""

    @property
    def transient(self) -> bool:
        """Always true."""
        ...


class StatusError(FetchError):
    """The server answered with a status that is not a success."""

    def __init__(self, status: int, url: str, retry_after: float | None = None) -> None:
        """Keep the arguments as attributes of the same names. `retry_after` is in seconds.

        >>> str(StatusError(404, "https://api.test/a"))
        'HTTP 404 from https://api.test/a'
        """
        ...

    @property
    def transient(self) -> bool:
        """True for 408, 429, 500, 502, 503 and 504 only."""
        ...
