"""What the log says of a model's moves, and of a project's files."""

from dataclasses import replace

from orbit.escalation.policy import Experience, Tally
from orbit.memory.log import FailureLog
from orbit.planner.plan import Plan
from orbit.planner.risk import after_failures

_RECENT_ROUNDS = 400
"""Older ones are forgotten, since the model behind a name can change, and so can the kind of work."""
_RECENT_RECORDS = 5000

_TALLIES = f"""
SELECT move, count(*) AS rounds, sum(asked) AS asked, sum(min(solved, asked)) AS solved, sum(tokens) AS tokens
FROM (SELECT move, asked, solved, tokens FROM records WHERE model = ? AND occasion = ?
      ORDER BY line DESC LIMIT {_RECENT_ROUNDS})
GROUP BY move
"""

_FAILED_ROUNDS = f"""
WITH recent AS (SELECT line, task, level, outcome FROM records WHERE project = ?
                ORDER BY line DESC LIMIT {_RECENT_RECORDS}),
clean AS (SELECT task, max(line) AS line FROM recent WHERE outcome = 'passed' AND level = 'L0' GROUP BY task)
SELECT task, count(*) AS failures FROM recent LEFT JOIN clean USING (task)
WHERE outcome = 'failed' AND recent.line > coalesce(clean.line, 0) GROUP BY task
"""


def experience(log: FailureLog, model: str, occasion: str) -> Experience:
    rows = log.query(_TALLIES, [model, occasion])
    return Experience({row.pop("move"): Tally(**row) for row in rows})


def past_failures(log: FailureLog, project: str) -> dict[str, int]:
    """For each file, its failures since it last passed at the first try."""
    return {row["task"]: row["failures"] for row in log.query(_FAILED_ROUNDS, [project])}


def with_past_failures(plan: Plan, log: FailureLog) -> Plan:
    """The plan, with a higher risk for each file that failed in earlier builds of a spec of this name."""
    set_by_user = {file.path for file in plan.spec.files if file.risk is not None}
    raised = {
        path: replace(task, risk=after_failures(task.risk, failures))
        for path, failures in past_failures(log, plan.spec.name).items()
        if (task := plan.tasks.get(path)) and task.contract.holes and path not in set_by_user
    }
    return replace(plan, tasks={**plan.tasks, **raised}) if raised else plan
