"""Keeps what was paid for: each reply as it came, each fill that was taken from one, and each hint."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlite_utils import Database

from orbit.core.text import digest
from orbit.languages.base import ADDITIONS, WHOLE, Fill, HoleId, Support
from orbit.models.base import Reply
from orbit.planner.plan import Plan
from orbit.store.database import keep_answer, load_answer

_SUPPORT = TypeAdapter(tuple[Support, ...])
_ASKED = TypeAdapter(tuple[HoleId, ...])
_REPLY = TypeAdapter(Reply)
_DELETES = "<delete>"
"""The owner under which the names that a fill deletes are stored, after its support."""
_HOLE = "path = ? AND name = ? AND ordinal = ? AND inputs = ?"


@dataclass(frozen=True)
class StoredReply:
    id: int
    path: str
    asked: tuple[HoleId, ...]
    reply: Reply


def written_whole(db: Database) -> set[str]:
    """Return the files whose chosen code is one whole text."""
    return {
        row["path"] for row in db.table("fills").rows_where("name = ? AND chosen", [WHOLE], select="path")
    }


class FillStore:
    """The fills that answer the present plan. The rest stay stored, in case the spec is changed back."""

    def __init__(self, db: Database, plan: Plan) -> None:
        self._db = db
        self._plan = plan
        holes = (hole for task in plan.tasks.values() for hole in task.document.holes)
        self._inputs = {hole.id: plan.inputs(hole).key for hole in holes}
        self._pool: dict[HoleId, list[Fill]] = {hole: [] for hole in self._inputs}
        self._chosen: dict[HoleId, Fill] = {}
        self._outdated: dict[HoleId, str] = {}
        self.earlier: dict[HoleId, Fill] = {}
        """The code that was last chosen for a hole under another spec."""
        for row in db.table("fills").rows_where(order_by="rowid"):
            hole = HoleId(row["path"], row["name"], row["ordinal"])
            items = _SUPPORT.validate_json(row["support"])
            deletes = tuple(item.code for item in items if item.owner == _DELETES)
            fill = Fill(hole, row["code"], items[: len(items) - len(deletes)], deletes)
            if self._inputs.get(hole) != row["inputs"]:
                self._outdated[hole] = row["inputs"]
                self.earlier |= {hole: fill} if row["chosen"] else {}
                continue
            self._pool[hole].append(fill)
            if row["chosen"]:
                self._chosen[hole] = fill
        self.unwritten = frozenset(self._inputs.keys() - self._chosen.keys())
        """The holes that had no code when this plan was taken up."""

    def pool(self, hole: HoleId) -> list[Fill]:
        """Return every valid fill that was sampled for this hole, the newest first."""
        return self._pool[hole][::-1]

    def chosen(self, path: str) -> dict[HoleId, Fill]:
        holes = self._plan.tasks[path].document.holes
        return {hole.id: self._chosen[hole.id] for hole in holes if hole.id in self._chosen}

    def shelve(self, fills: Iterable[Fill]) -> None:
        """Leave these out for the rest of the run, unless a model gives them again."""
        for fill in list(fills):
            self._pool[fill.hole] = [other for other in self._pool[fill.hole] if other != fill]
            self._chosen.pop(fill.hole, None)

    def why_open(self, hole: HoleId) -> str:
        if hole not in self._outdated:
            return "not written yet"
        reasons = ("its declaration changed", "the file's purpose changed", "the conventions changed")
        pairs = zip(reasons, self._outdated[hole].split("."), self._inputs[hole].split("."), strict=True)
        return next(reason for reason, old, new in pairs if old != new)

    def choose(self, fills: Iterable[Fill], *, by_hand: bool = False) -> None:
        with self._db.atomic():
            for fill in fills:
                if fill.hole.name == ADDITIONS or by_hand:  # no one reply holds it
                    self._db.table("fills").insert(self._row(fill), ignore=True)
                self._db.execute(
                    f"UPDATE fills SET chosen = (digest = ?) WHERE {_HOLE}",
                    [fill.digest, *self._key(fill.hole).values()],
                )
                self._chosen[fill.hole] = fill

    def keep_reply(self, run: int, level: str, asked: tuple[HoleId, ...], reply: Reply) -> StoredReply:
        path = asked[0].path
        row = {
            "run": run,
            "path": path,
            "inputs": self._file_inputs(path),
            "level": level,
            "asked": _ASKED.dump_json(asked).decode(),
            "reply": _REPLY.dump_json(reply).decode(),
            "read": False,
        }
        number = self._db.table("replies").insert(row).last_rowid
        assert number is not None
        return StoredReply(number, path, asked, reply)

    def unread(self) -> list[StoredReply]:
        """Return the replies that arrived just before a run was cut short."""
        return [
            StoredReply(
                row["id"], row["path"], _ASKED.validate_json(row["asked"]), _REPLY.validate_json(row["reply"])
            )
            for row in self._db.table("replies").rows_where("NOT read", order_by="id")
            if row["path"] in self._plan.tasks and row["inputs"] == self._file_inputs(row["path"])
        ]

    def keep_fills(self, source: StoredReply, fills: Iterable[Fill]) -> None:
        new = [fill for fill in fills if fill not in self._pool[fill.hole]]
        with self._db.atomic():
            self._db.table("fills").insert_all(map(self._row, new), ignore=True)
            self._db.table("replies").update(source.id, {"read": True})
        for fill in new:
            self._pool[fill.hole].append(fill)

    def _row(self, fill: Fill) -> dict[str, object]:
        support = _SUPPORT.dump_json((*fill.support, *(Support(x, _DELETES) for x in fill.deletes))).decode()
        return self._key(fill.hole) | {
            "digest": fill.digest,
            "code": fill.code,
            "support": support,
            "chosen": False,
        }

    def _key(self, hole: HoleId) -> dict[str, object]:
        return {"path": hole.path, "name": hole.name, "ordinal": hole.ordinal, "inputs": self._inputs[hole]}

    def _file_inputs(self, path: str) -> str:
        return digest(*(self._inputs[hole.id] for hole in self._plan.tasks[path].document.holes))


@dataclass(frozen=True)
class StoredHint:
    level: str
    text: str
    retrieved: bool
    """A stranger wrote it."""
    about: tuple[str, ...]
    """The input keys of the holes that failed. It lapses when they have all changed."""
    failures: tuple[str, ...] = ()
    """What it was given for. It lapses when they are all gone."""


class Hints:
    """The hints that each file was given, so that a resumed build has them without paying again."""

    def __init__(self, db: Database, plan: Plan) -> None:
        self._db = db
        self._plan = plan
        self._known: dict[str, list[StoredHint]] = {}

    def of(
        self, path: str, functions: Collection[str] | None = None, failures: Collection[str] = ()
    ) -> list[StoredHint]:
        """Return a file's hints, or those for one of these functions and failures, oldest first."""
        if path not in self._known:
            self._known[path] = load_answer(self._db, f"hints:{path}", list[StoredHint]) or []
        if not self._known[path]:
            return []
        present = set(self._inputs(path, functions))
        live = (x for x in self._known[path] if not (failures and x.failures) or {*x.failures} & {*failures})
        return [hint for hint in live if present.intersection(hint.about)]

    def keep(
        self,
        path: str,
        functions: Collection[str],
        level: str,
        text: str,
        *,
        retrieved: bool,
        failures: Collection[str] = (),
    ) -> None:
        hint = StoredHint(level, text, retrieved, self._inputs(path, functions), tuple(failures))
        self._known[path] = [*self.of(path), hint]
        keep_answer(self._db, f"hints:{path}", self._known[path])

    def settle(self, path: str) -> None:
        """Keep a mended file's hints for this run only, since they would mislead a later one."""
        if self.of(path):
            with self._db.atomic():
                self._db.table("paid").delete_where("key = ?", [f"hints:{path}"])

    def _inputs(self, path: str, functions: Collection[str] | None) -> tuple[str, ...]:
        holes = self._plan.tasks[path].document.holes
        named = (hole for hole in holes if functions is None or hole.id.name in functions)
        return tuple(digest(hole.id.name, self._plan.inputs(hole).key) for hole in named)
