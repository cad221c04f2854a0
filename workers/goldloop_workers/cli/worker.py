"""`goldloop worker`."""

import os
import signal
import sys
import threading

import click

QUEUES = ("rounds", "heavy")
# Annotators' requests come first, then rounds, then encoding.
NICENESS = {"rounds": 5, "heavy": 10}


@click.command()
@click.option("--queue", type=click.Choice(QUEUES), help="Serve only this queue.")
@click.option("--supervised", is_flag=True, hidden=True)
@click.option("--beside", type=int, hidden=True)
def worker(queue: str | None, supervised: bool, beside: int | None) -> None:
    """Run jobs: rounds, imports and encoding."""
    from goldloop.cli.shared import open_store
    from goldloop.operating import logs
    from goldloop.operating.processes import stop_on_terminate, workers_running
    from goldloop_workers.jobs.relief import Relief, StandIn
    from goldloop_workers.jobs.worker import Worker

    if not supervised:
        logs.say_more()
    store = open_store(f"worker:{queue}" if queue else "worker")
    if queue is None:
        click.echo(f"Serving the queues {' and '.join(QUEUES)}. Ctrl-C stops.")
        with stop_on_terminate(), workers_running(QUEUES):
            threading.Event().wait()
        return

    # A stand-in has its worker's niceness already.
    os.nice(0 if beside else NICENESS[queue])
    # Threads that spin while they wait would take the cores from the other processes.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    process = StandIn(store, queue, beside) if beside else Worker(store, queue)
    if not beside:
        threading.Thread(target=Relief(process).keep_watching, daemon=True).start()

    def leave_with_parent() -> None:
        sys.stdin.read()
        process.leave()

    # The main thread may be inside a transaction, so another one does the leaving.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: threading.Thread(target=process.leave).start())
    if supervised:
        threading.Thread(target=leave_with_parent, daemon=True).start()
    process.serve()
