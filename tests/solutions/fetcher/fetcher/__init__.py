"""An async client for JSON APIs, with retries, rate limiting, pagination and caching."""

from .cache import Cache
from .client import Client
from .errors import FetchError, NetworkError, PaginationError, StatusError
from .ratelimit import RateLimiter
from .retry import RetryPolicy

__all__ = [
    "Cache",
    "Client",
    "FetchError",
    "NetworkError",
    "PaginationError",
    "RateLimiter",
    "RetryPolicy",
    "StatusError",
]
