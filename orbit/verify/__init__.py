"""Running untrusted code: the environment, the sandbox, test runs and blame."""
