"""The Celery application. A message holds a job's id and nothing else: see adr_site.jobs."""

from functools import cache
from queue import Empty
from typing import Any

from celery import Celery
from django.conf import settings
from kombu.transport import filesystem

RUN_JOB = "adr.run_job"


class _FolderChannel(filesystem.Channel):
    def _get(self, queue: str) -> Any:
        try:
            return super()._get(queue)
        except ValueError:
            # Kombu can take a file that is still being written, and the error would end the worker
            # with every job in it. A job whose message is lost is sent again.
            raise Empty from None


class FolderTransport(filesystem.Transport):
    Channel = _FolderChannel


@cache
def celery_app() -> Celery:
    # Celery's Django support closes the whole connection pool, which the jobs' threads share.
    app = Celery("adr", fixups=[])
    app.conf.update(
        task_default_queue="adr-jobs",
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
        **(_redis() if settings.REDIS_URL else _folder()),
    )
    return app


def _redis() -> dict[str, Any]:
    return {
        "broker_url": settings.REDIS_URL,
        "broker_transport_options": {"socket_connect_timeout": 2, "socket_timeout": 5},
    }


def _folder() -> dict[str, Any]:
    folder = settings.ADR_QUEUE_DIR
    folder.mkdir(exist_ok=True)
    return {
        "broker_url": "filesystem://localhost//",
        "broker_transport": f"{__name__}:FolderTransport",
        "broker_transport_options": {
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "control_folder": str(folder / "control"),
            "polling_interval": 0.1,
        },
    }
