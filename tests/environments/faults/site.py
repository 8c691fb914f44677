"""An installation that a test may break, and stock clients that play on it meanwhile."""

import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from openreward import OpenReward

from tests.support.servers import wait_until
from tests.support.tasks import RUBRIC, task_record, write_jsonl

OPENED, BUILDER, SPAN, DEMOLISHED = (item["criterion"] for item in RUBRIC)
# No two earn the same, so a reward that reaches the wrong client is noticed.
REWARDS = {
    OPENED: 0.5,
    BUILDER: 0.3,
    SPAN: 0.2,
    f"{OPENED}. {BUILDER}": 0.8,
    f"{OPENED}. {DEMOLISHED}": 0.1,
    f"{OPENED}. {BUILDER}. {SPAN}": 1.0,
}
JUDGE_CALLS = len(REWARDS) * len(RUBRIC)
SECRETS = {"openai_api_key": "own-judge-key", "openreward_api_key": ("own-archive-key", [])}


class Site:
    def __init__(self, installation, postgres=None, redis=None):
        self.installation, self.postgres, self.redis = installation, postgres, redis
        tasks = write_jsonl(installation.folder / "tasks.jsonl", [task_record()])
        installation.run("import_tasks", tasks, "--include")
        installation.run("build_dataset", "--out", "release.jsonl")
        self.token = installation.run("create_token", "trainer", "--role", "agent").stdout.strip()

    @contextmanager
    def for_one_test(self, judge, archive):
        self._upstreams = archive.variables | {"OPENAI_BASE_URL": judge.url}
        self._archive = archive
        [(self._earlier,)] = self._query("SELECT COALESCE(MAX(id), 0) FROM runs_episode")
        self._clients = ThreadPoolExecutor(len(REWARDS))
        with ExitStack() as self._cleanup:
            yield
        self._clients.shutdown(wait=False)

    def serve(self, *flags, **variables):
        server = self.installation.serve(*flags, **self._upstreams, **variables)
        self._cleanup.callback(server.kill)
        return server

    @contextmanager
    def session(self, server):
        with OpenReward(api_key=self.token) as client:
            environment = client.environments.get("anotherdeepresearch", base_url=server.url)
            with environment.session(split="train", index=0, secrets=SECRETS) as session:
                yield session

    def in_background(self, function, *arguments):
        return self._clients.submit(function, *arguments)

    def start_episodes(self, server):
        """One for each of REWARDS. Calling the result waits for what each answer was paid."""
        paid = {answer: self.in_background(self.play, server, answer) for answer in REWARDS}
        return lambda: {answer: reward.result(200) for answer, reward in paid.items()}

    def play(self, server, answer):
        url = f"https://news.example/{uuid.uuid4()}"
        self._archive.pages[url] = {"text": f"This is {url}. " * 100}
        with self.session(server) as session:
            assert "Kessel" in session.get_prompt()[0].text
            assert "1931" in session.call_tool("web_search", {"query": "bridge"}).blocks[0].text
            page = session.call_tool("web_fetch", {"url": url, "prompt": "When?"})
            assert page.blocks[0].text.count(f"This is {url}") == 100
            return session.call_terminal_tool(answer).reward

    def wait_for_answers(self):
        wait_until(lambda: self.episodes("e.status") == [("grading",)] * len(REWARDS), 200)

    def episodes(self, columns):
        """Of this test's episodes, as `e`, with their sessions, as `s`, and answers, as `a`."""
        return self._query(
            f"SELECT {columns} FROM runs_episode e "
            "JOIN environments_session s ON s.episode_id = e.id "
            "LEFT JOIN grading_answer a ON a.id = e.answer_id "
            f"WHERE e.id > {self._earlier} ORDER BY e.id"
        )

    def assert_each_was_stored_and_paid_once(self):
        stored = self.episodes(
            "a.text, e.paid_reward, s.sealed_keys, "
            "(SELECT COUNT(*) FROM grading_grade WHERE answer_id = a.id), "
            "(SELECT COUNT(DISTINCT name) FROM runs_step WHERE episode_id = e.id AND state = 'ok')"
        )
        assert sorted(stored) == sorted((*paid, "", 1, 3) for paid in REWARDS.items())

    def _query(self, statement):
        if self.postgres:
            return self.postgres.query(statement)
        with closing(sqlite3.connect(self.installation.folder / "data/adr.sqlite3")) as database:
            return database.execute(statement).fetchall()
