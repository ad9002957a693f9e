"""From a spec to tasks in a DAG, with no model."""
