from orbit.memory.record import Record


def failed(signature="KeyError: <value>", **fields):
    usual = {"project": "demo", "task": "a.py", "functions": ("f",), "level": "L0", "outcome": "failed"}
    return Record(version=2, signature=signature, **usual | fields)
