"""The command line. It holds no build logic, and each command imports only what it needs."""
