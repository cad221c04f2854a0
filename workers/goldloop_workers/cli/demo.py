"""`goldloop demo`."""

import threading

import click

from goldloop.cli.serve import announce, browser_option
from goldloop.cli.shared import address_options, open_store


@click.command()
@address_options
@browser_option
def demo(host: str, port: int, browser: bool) -> None:
    """Run the service with three demo projects."""
    from goldloop.web.server import listening
    from goldloop_workers.demo import projects, team

    store = open_store("web")
    with listening(store, host, port) as server:
        projects.set_up(store)
        threading.Thread(target=team.work, args=(store,), daemon=True).start()
        announce(server, browser=browser)
        server.run()
