from fetcher.errors import NetworkError, StatusError


def test_a_status_error_keeps_its_details():
    error = StatusError(429, "https://api.test/a", 2.0)
    assert (error.status, error.url, error.retry_after) == (429, "https://api.test/a", 2.0)


def test_only_some_statuses_are_transient():
    transient = [status for status in range(300, 600) if StatusError(status, "url").transient]
    assert transient == [408, 429, 500, 502, 503, 504]


def test_a_network_error_is_transient():
    assert NetworkError("refused").transient is True
