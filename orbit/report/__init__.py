"""A build as others see it: as plain data, as a history and as a page."""
