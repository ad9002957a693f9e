"""What a reviewer is sent. It is asked for tests, since only a test that fails counts as a finding."""

from collections.abc import Mapping, Sequence

from orbit.executor.prompts import system_prompt


def review_prompt(
    conventions: Sequence[str], stubs: Mapping[str, str], module: str, purpose: str, code: str
) -> tuple[str, str]:
    """The system prompt and the question."""
    sections = [f"{path}:\n````\n{stub.strip()}\n````" for path, stub in stubs.items() if stub.strip()]
    sections += [
        f"Module {module}: {purpose}".rstrip(),
        f"````python\n{code.strip()}\n````",
        "This code passes its tests. Look for edge cases where it does not do what its docstrings and its "
        f"purpose say. Write up to 5 short pytest functions for the likeliest, importing from {module}. "
        "Assert only what is stated there.",
    ]
    return system_prompt(conventions), "\n\n".join(sections)
