"""Runs the lab's set-up commands, and tells the user what is going on."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

Command = Sequence[str | Path]

_HEARTBEAT_SECONDS = 30


class LabError(Exception):
    """A failure that the user can act on. It is shown without a traceback."""


def say(message: str) -> None:
    sys.stderr.write(f"lab: {message}\n")
    sys.stderr.flush()


def run_main(main: Callable[[], object]) -> None:
    try:
        main()
    except LabError as error:
        say(str(error))
        sys.exit(1)


@contextmanager
def step(what: str) -> Iterator[None]:
    """Announces slow work before it starts, and shows that it is still going."""
    started = time.monotonic()
    finished = threading.Event()

    def heartbeat() -> None:
        while not finished.wait(_HEARTBEAT_SECONDS):
            say(f"{what}: {time.monotonic() - started:.0f} s so far")

    say(f"{what}...")
    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    say(f"{what}: done in {time.monotonic() - started:.0f} s")


def last_lines(text: str, count: int = 25) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines()[-count:])


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
) -> str:
    """Returns the command's standard output. A failure quotes the end of what it printed."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(
            words, env=env, cwd=cwd, input=stdin, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError as error:
        raise LabError(
            f"{error.filename} is not installed. Run `npm run lab -- up` to install it."
        ) from error
    if result.returncode != 0:
        printed = last_lines(result.stdout + result.stderr)
        raise LabError(f"`{' '.join(words)}` ended with status {result.returncode}:\n{printed}")
    return result.stdout


def in_parallel(jobs: Iterable[Callable[[], object]]) -> None:
    """Waits for every job, then raises the first failure."""
    with ThreadPoolExecutor(max_workers=16) as pool:
        futures = [pool.submit(job) for job in jobs]
    for future in futures:
        future.result()
