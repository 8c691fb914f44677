"""Filling a database with copies of the episodes that were played on it."""

from typing import Any

from adr_site.text import digest
from benchmarks.load.servers import Installation

# Each table, and the tables that its columns of ids point to.
_IDS = {
    "grading_answer": {},
    "grading_grade": {"answer_id": "grading_answer"},
    "grading_verdict": {"grade_id": "grading_grade"},
    "runs_episode": {"answer_id": "grading_answer", "grade_id": "grading_grade"},
    "environments_session": {"episode_id": "runs_episode"},
    "runs_body": {},
    "runs_step": {"episode_id": "runs_episode"},
}
# A copy's keys are hashed anew, so that they spread over their indexes as real ones do.
_HASHED = ("digest", "body_id", "fetch_key", "sid")
_KEPT_OF_A_PAGE = 200


def multiply_episodes(site: Installation, times: int, *, whole_pages: bool) -> None:
    with site.database() as database:
        if site.on_postgres:
            hashed = "encode(sha256(convert_to({} || n, 'UTF8')), 'hex')"
            changed = {"uid": "gen_random_uuid()"}
            # This skips the checks of foreign keys, which would take most of the time.
            database.execute("SET session_replication_role = replica")
        else:
            hashed, changed = "sha256({} || n)", {"uid": "lower(hex(randomblob(16)))"}
            database.create_function("sha256", 1, lambda text: text and digest(text))
            database.execute("PRAGMA cache_size = -500000")
        changed |= {column: hashed.format(column) for column in _HASHED}
        last = {
            table: site.number(f"SELECT MAX(id) FROM {table}")
            for table in _IDS
            if "id" in _columns(database, table)
        }
        for table, references in _IDS.items():
            ids = references | ({"id": table} if table in last else {})
            values = changed | {name: f"{name} + n * {last[to]}" for name, to in ids.items()}
            if table == "runs_body" and not whole_pages:
                values["text"] = f"substr(text, 1, {_KEPT_OF_A_PAGE})"
            _copy(database, table, values, times - 1)
            if site.on_postgres and table in last:
                sequence = f"pg_get_serial_sequence('{table}', 'id')"
                database.execute(f"SELECT setval({sequence}, {last[table] * times})")
        # What a server that had stored them over time would have done by now.
        for chore in ["VACUUM ANALYZE", "CHECKPOINT"] if site.on_postgres else []:
            database.execute(chore)


def _columns(database: Any, table: str) -> list[str]:
    return [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]


def _copy(database: Any, table: str, values: dict[str, str], copies: int) -> None:
    chosen = ", ".join(values.get(name, f'"{name}"') for name in _columns(database, table))
    database.execute(
        "WITH RECURSIVE copies(n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies}) "
        f"INSERT INTO {table} SELECT {chosen} FROM copies CROSS JOIN {table}"
    )
