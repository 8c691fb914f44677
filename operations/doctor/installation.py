"""Checks of what runs here: the disk, the database, the queue and the workers."""

import shutil
import tempfile
from datetime import timedelta

from django.conf import settings
from django.core import checks
from django.db import DatabaseError, connection, transaction
from django.db.models import Sum
from django.db.models.functions import Now
from django.template.defaultfilters import filesizeformat

from adr_site.celery import celery_app
from adr_site.db.installation import holds_data, is_installed, this_database
from adr_site.db.migrating import prepare_database
from adr_site.db.redaction_key import redaction_key
from adr_site.errors import AppError
from adr_site.jobs.models import Job, State, Worker
from adr_site.jobs.worker import live_workers
from adr_site.text import count_of, shorten
from environments.keys import unseal
from environments.models import Session
from operations.backups import schema
from operations.database import database_bytes
from operations.doctor.results import Result, note, ok, problem

_LITTLE_ROOM = 1 << 30
_LONG_WAIT = timedelta(minutes=2)
_IF_THERE_IS_NO_DATA = "Check ADR_DATA_DIR and DATABASE_URL, or begin with `adr serve`."


def check_data_folder() -> Result:
    folder = settings.ADR_DATA_DIR
    if not folder.exists():
        return note(f"There is no folder {folder}.", "Check ADR_DATA_DIR. `adr serve` makes it.")
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"?")
    except OSError as error:
        return problem(
            f"Cannot write in {folder}: {error.strerror}.",
            "Free some space or correct its owner, or set ADR_DATA_DIR to another folder.",
        )
    free = shutil.disk_usage(folder).free
    message = f"{folder} has {filesizeformat(free)} free."
    return note(message, "Free some: see `adr prune`.") if free < _LITTLE_ROOM else ok(message)


def check_database() -> Result:
    try:
        if not is_installed():
            return problem(f"There is no data in {this_database()}.", _IF_THERE_IS_NO_DATA)
        prepare_database()
        # A standby, or a role that may only read, answers every query but a write.
        with transaction.atomic():
            Worker.objects.create(host="", concurrency=0)
            transaction.set_rollback(True)
        unknown = schema.applied_migrations() - schema.known_migrations()
    except (AppError, DatabaseError) as error:
        if connection.vendor == "sqlite":
            fix = "If its disk has room and it is damaged, `adr restore` into a new ADR_DATA_DIR."
        else:
            fix = "Start PostgreSQL, and see that DATABASE_URL names a database that its user owns."
        return problem(shorten(str(error), 300), fix)
    if unknown:
        return problem("A newer version has changed the tables.", "Upgrade this installation.")
    if not holds_data(a_start_will_do=True):
        return note(f"There is no data in {this_database()}.", _IF_THERE_IS_NO_DATA)
    return ok(f"Read and wrote {this_database()} ({filesizeformat(database_bytes())}).")


def check_broker() -> Result:
    try:
        if settings.REDIS_URL:
            with celery_app().connection_for_write() as broker:
                broker.ensure_connection(max_retries=0)
                broker.default_channel.client.set("adr-doctor", "", ex=1)
        elif settings.ADR_QUEUE_DIR.exists():
            tempfile.TemporaryFile(dir=settings.ADR_QUEUE_DIR).close()
    except Exception as error:  # Kombu passes on whatever its transport raises.
        if not settings.REDIS_URL:
            return problem(str(error), f"Make {settings.ADR_QUEUE_DIR} a folder that you own.")
        return problem(
            f"Cannot use Redis: {shorten(str(error), 200)}",
            "Start Redis, or correct REDIS_URL. For a private certificate, add ?ssl_ca_certs=FILE.",
        )
    return ok("Redis takes messages." if settings.REDIS_URL else "Jobs queue in the data folder.")


def check_workers() -> Result:
    workers = live_workers().count()
    slots = live_workers().aggregate(slots=Sum("concurrency", default=0))["slots"]
    running = Job.objects.filter(state=State.RUNNING).count()
    waiting = Job.objects.filter(state=State.QUEUED, attempt=0)
    stuck = waiting.filter(created_at__lt=Now() - _LONG_WAIT).count()
    has_waited = f"{count_of(stuck, 'job has', 'jobs have')} waited for minutes."
    if settings.REDIS_URL and not workers:
        return problem("No worker is running.", "Run `adr worker`, with the server's settings.")
    if stuck and not workers:
        return problem(has_waited, "Run `adr serve`, which starts one. Its log has any error.")
    if stuck and running < slots:
        return problem(
            f"{has_waited} A worker has room.",
            "Give workers the server's REDIS_URL, and keep `adr serve` running to send jobs again.",
        )
    if stuck:
        return note(f"Every worker is busy. {has_waited}", "Run another `adr worker`.")
    if not workers:
        return ok("`adr serve` starts a worker for the first job.")
    return ok(f"{count_of(workers, 'worker')}, running {running} of {slots} jobs at once.")


def check_secret_key() -> Result:
    open_sessions = Session.objects.filter(closed_at=None).exclude(sealed_keys="")
    try:
        for sealed in open_sessions.values_list("sealed_keys", flat=True)[:100]:
            unseal(sealed)
    except AppError:
        return problem(
            "Open sessions hold keys that were sealed with another secret key.",
            "Give every host the same ADR_SECRET_KEY.",
        )
    try:
        redaction_key()
    except AppError as error:
        return problem(str(error), "If that key is lost, restore a backup.")
    if len(settings.SECRET_KEY) < 50:
        return note("It is short enough to guess.", "Give ADR_SECRET_KEY 50 random characters.")
    return ok("It is long, and reads the open sessions' keys.")


def check_address() -> Result:
    address = settings.ADR_PUBLIC_URL
    if not address:
        return ok("ADR_PUBLIC_URL is not set, so pages answer to localhost and --host alone.")
    if not address.startswith("https:"):
        return note(
            f"Passwords and tokens reach {address} unencrypted.",
            "Unless you trust the network, put an HTTPS proxy in front, and name it here.",
        )
    found = checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
    if names := [str(issue.id) for issue in found if not issue.is_silenced()]:
        return note(f"Django warns of {', '.join(names)}.", "`adr check --deploy` explains.")
    return ok(f"{address} passes Django's deployment checks.")
