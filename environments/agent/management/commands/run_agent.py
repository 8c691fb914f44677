import shlex
import signal
import sys
import threading
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from datetime import date
from typing import Any

from adr_site import config
from adr_site.commands import AdrCommand
from adr_site.errors import AppError, InputError, UnavailableError
from adr_site.jobs.kinds import Cancelled
from environments.agent.attempts import CANCELLED
from environments.agent.endpoint import forget_endpoint
from environments.agent.jobs import create_run, require_resumable
from environments.agent.loop import APIS
from environments.agent.plans import CONCURRENCY, MAX_TURNS, Options, check_number, warnings_about
from environments.agent.printing import Printer, StepPrinter, summary
from environments.agent.runner import play_run
from environments.agent.status import State, status_of
from environments.research.archives import ARCHIVES
from runs.models import Run
from runs.naming import get_run
from tasks_app.content import ALL_TYPES


class Command(AdrCommand):
    help = "Play released tasks with a model, and grade its answers. By default, the first task."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--model", help="the model that plays")
        add("--run", "--name", dest="name", help="the new run's name (default: model and time)")
        add("--resume", metavar="RUN", help="play what this run is missing")
        add("--endpoint-moved", action="store_true", help="resume although the address is new")

        add = parser.add_argument_group("tasks").add_argument
        add("--task-type", choices=ALL_TYPES, help="default: TASK_TYPE, else any but gaia2")
        add("--split", metavar="NAME", help="play gaia2 on this split's settings")
        add("--task", dest="task_ids", action="append", metavar="ID", help="may be repeated")
        add("--limit", type=int, metavar="N", help="the first N tasks")
        add("--sample", type=int, metavar="N", help="N tasks at random, the same for each seed")
        add("--seed", type=int, help="the sample's seed (default: 0)")
        add("--all", dest="all_tasks", action="store_true", default=None, help="every task")
        add("--rollouts", type=int, metavar="K", help="episodes for each task (default: 1)")
        add("--release", metavar="NAME", help="default: the served one")

        add = parser.add_argument_group("terms").add_argument
        add("--archive", choices=ARCHIVES, help="default: ADR_WEB_ARCHIVE")
        add("--cutoff", type=_day, metavar="YYYY-MM-DD", help="default: the release's, else today")
        add("--judge", metavar="MODEL", help="default: ADR_JUDGE_MODEL")
        add("--max-turns", type=int, metavar="N", help=f"replies an episode (default: {MAX_TURNS})")
        add(
            "--concurrency",
            type=int,
            metavar="N",
            help=f"episodes at once (default: {CONCURRENCY})",
        )
        add("--api", choices=APIS, help="default: responses, or chat if the endpoint lacks it")
        add("--effort", help="the model's reasoning effort, such as low")
        add("--price", metavar="IN/OUT", help="the model's dollars for a million tokens")

    def run(self, **options: Any) -> None:
        names = [*(field.name for field in fields(Options)), "sample"]
        given = {name: options[name] for name in names if options[name] is not None}
        if options["resume"] is None:
            run = create_run(_new_options(given), None)
        else:
            run = _run_to_resume(options["resume"], given)
            if options["endpoint_moved"]:
                forget_endpoint(run)
        self._play(run, options["concurrency"], is_resumed=options["resume"] is not None)

    def _play(self, run: Run, concurrency: int | None, *, is_resumed: bool) -> None:
        before = status_of(run)
        printer = (StepPrinter if before.plan.episodes == 1 else Printer)(self._say)
        printer.note(f"Run {run.name!r}: {before.plan.describe()}", *warnings_about(before.plan))
        if before.state == State.COMPLETE:
            printer.note("It is complete: there is nothing to play.", *summary(before))
            return
        if is_resumed:
            require_resumable(run)
        if before.is_active:
            printer.note("Another process has had this run. Seeing whether it still does…")

        resume = f"To carry on: adr run_agent --resume={shlex.quote(run.name)}"
        why = "The run is not complete."
        try:
            with _terminated_as_if_interrupted():
                play_run(run, watcher=printer, concurrency=concurrency)
        except KeyboardInterrupt:
            printer.note(*summary(status_of(run)))
            self.stderr.write(f"{CANCELLED} {resume}")
            sys.exit(130)
        except Cancelled:
            why = CANCELLED
        except UnavailableError as error:
            why = str(error)
        after = status_of(run)
        printer.note(*summary(after))
        if after.unknown_model:
            raise AppError(
                f"{why} The endpoint has never served {after.unknown_model} in this run. Check "
                "that name and the endpoint's address, and start a new run."
            )
        if after.counts.missing or after.counts.ungraded:
            raise AppError(f"{why} {resume}")

    def _say(self, line: str) -> None:
        self.stdout.write(f"{line}\n")
        self.stdout.flush()


def _new_options(given: dict[str, Any]) -> Options:
    if "model" not in given:
        raise InputError("Name a model with --model, or a run to carry on with --resume.")
    if "sample" in given:
        if "limit" in given:
            raise InputError("Give either --limit or --sample.")
        given["limit"] = given.pop("sample")
        given.setdefault("seed", 0)
    if not given.keys() & {"task_type", "task_ids", "split"} and config.text("TASK_TYPE"):
        given["task_type"] = config.choice("TASK_TYPE", ALL_TYPES, "")
    return Options(**given)


def _run_to_resume(name: str, given: dict[str, Any]) -> Run:
    run = get_run(name)
    # Repeating the run's own model does no harm.
    if given.keys() - {"concurrency", "model"} or given.get("model", run.model) != run.model:
        raise InputError(
            "A resumed run keeps its plan. Of its options, only --concurrency may change."
        )
    check_number("concurrency", given.get("concurrency"))
    return run


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date such as 2026-09-21") from None


@contextmanager
def _terminated_as_if_interrupted() -> Iterator[None]:
    """A scheduler or a container stops a command with SIGTERM."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
