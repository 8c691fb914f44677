"""Reading scenarios, having ARE check each one, and keeping their files."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from django.conf import settings

from adr_site.errors import InputError
from adr_site.text import storable, storable_json
from are_gaia2 import pool
from are_gaia2.errors import ScenarioError, WorkerError
from are_gaia2.records import Inspection
from are_gaia2.scenarios import ScenarioFile
from environments.gaia2.engine import workers
from environments.gaia2.models import Scenario
from tasks_app.content import check_id


def inspected(files: Iterable[ScenarioFile]) -> Iterator[Scenario | InputError]:
    """Each file as it is stored, or why ARE cannot load it.

    A stored file is of no consequence until a task names it. It is stored at once, so that an
    import holds only a few in memory, and one that is run again checks only what is new.
    """
    distinct = _distinct(files)
    with ThreadPoolExecutor(settings.ADR_GAIA2_WORKERS) as threads:
        while some := list(islice(distinct, 4 * settings.ADR_GAIA2_WORKERS)):
            known = {file.digest: _known(file) for file in some}
            checks = {f.digest: threads.submit(_inspect, f) for f in some if not known[f.digest]}
            for file in some:
                try:
                    yield known[file.digest] or _store(file, checks[file.digest].result())
                except (ScenarioError, WorkerError) as error:
                    yield InputError(storable(f"{file.origin}: {error}"))


def _distinct(files: Iterable[ScenarioFile]) -> Iterator[ScenarioFile]:
    first: dict[str, tuple[str, str]] = {}
    for file in files:
        try:
            check_id(file.id)
        except InputError as error:
            raise InputError(f"{file.origin}: {error}") from error
        if file.id not in first:
            first[file.id] = file.digest, file.origin
            yield file
        elif first[file.id][0] != file.digest:
            raise InputError(
                f"Two different scenarios have the id {file.id!r}: "
                f"{first[file.id][1]} and {file.origin}."
            )


def _known(file: ScenarioFile) -> Scenario | None:
    scenario = Scenario.objects.defer("packed_text").filter(pk=file.digest).first()
    # Files that were missing may be there by now.
    return None if scenario is None or scenario.inspection.checks.missing_files else scenario


def _inspect(file: ScenarioFile) -> Inspection:
    return workers().inspect_blocking(pool.Scenario.of(file.text))


def _store(file: ScenarioFile, inspection: Inspection) -> Scenario:
    found = storable_json(inspection.model_dump(mode="json"))
    scenario = Scenario(file.digest, storable(file.id), file.capability, file.universe, found)
    scenario.text = file.text
    Scenario.objects.bulk_create(
        [scenario], update_conflicts=True, update_fields=["found"], unique_fields=["digest"]
    )
    del scenario.packed_text
    return scenario
