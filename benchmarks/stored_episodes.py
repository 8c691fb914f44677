"""The disk that an episode takes, and its time with 100,000 stored against none.

Two installations take 15 turns of 32 episodes, and disk is measured on whole episodes.
The stored episodes are copies of played ones, with every row and index entry. Their pages are cut
short unless --whole-pages is given, which needs 10 GB. With DATABASE_URL set, the databases are new
ones on that PostgreSQL server, whose user must be a superuser.
"""

import argparse
import asyncio
import os
import sys
from contextlib import ExitStack

from benchmarks.load import servers, workload
from benchmarks.load.copying import multiply_episodes
from benchmarks.load.timing import Contender, cpu_of, cpu_of_postgres, take_turns

MOST_RATIO = 1.2
_PLAYED = 200
_AT_ONCE = 16


def _bytes_of(site: servers.Installation) -> int:
    if site.on_postgres:
        return site.number("SELECT pg_database_size(current_database())")
    return site.number("PRAGMA page_count") * site.number("PRAGMA page_size")


async def _play(url: str, token: str) -> None:
    async with workload.stock_client(url, token) as environment:
        await workload.play(environment, workload.scripts(_PLAYED), _AT_ONCE)


def _fill(site: servers.Installation, count: int, *, whole_pages: bool) -> None:
    before = _bytes_of(site)
    with site.server() as web:
        asyncio.run(_play(web.url, site.token))
    print(f"disk an episode: {(_bytes_of(site) - before) / _PLAYED / 1000:.0f} kB", flush=True)
    multiply_episodes(site, count // _PLAYED, whole_pages=whole_pages)
    print(f"stored: {site.episodes('graded'):,} episodes, {_bytes_of(site) / 1e9:.1f} GB")


def _contender(name: str, site: servers.Installation, cleanup: ExitStack) -> Contender:
    web = cleanup.enter_context(site.server())
    meters = {"cpu": cpu_of(web)}
    if site.on_postgres:
        meters["PostgreSQL"] = cpu_of_postgres(site.variables["DATABASE_URL"])
    return Contender(name, web.url, site.token, meters)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--whole-pages", action="store_true")
    options, postgres = parser.parse_args(), os.environ.get("DATABASE_URL", "")
    with ExitStack() as cleanup:
        upstream = cleanup.enter_context(servers.Upstreams())
        sites = [servers.Installation(upstream, cleanup, postgres) for _ in range(2)]
        _fill(sites[1], options.stored, whole_pages=options.whole_pages)
        empty, full = _contender("empty", sites[0], cleanup), _contender("full", sites[1], cleanup)
        asyncio.run(take_turns([empty, full], options.rounds, 32, _AT_ONCE))
    print(f"{'an episode':16}{empty.name:>10}{full.name:>10}   ratio (at most {MOST_RATIO})")
    missed = False
    for meter in ("clock", *empty.meters):
        ratio = full.ratio(meter, empty)
        missed |= ratio > MOST_RATIO
        figures = "".join(f"{one.milliseconds(meter):7.1f} ms" for one in (empty, full))
        print(f"{meter:16}{figures}{ratio:8.2f}{'  MISSED' if ratio > MOST_RATIO else ''}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
