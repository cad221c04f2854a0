"""Webhooks."""

from goldloop.api.shared import Done, ProjectPath, Routes
from goldloop.dashboard import deliveries, webhooks
from goldloop.people.access import Rule, reading, store, writing
from goldloop.values import RowId, View

route = Routes("webhooks")


class WebhookPath(ProjectPath):
    webhook: RowId


class WebhookList(View):
    webhooks: list[webhooks.WebhookView]


@route("GET", "/projects/<project>/webhooks", Rule.ADMIN)
def list_webhooks(path: ProjectPath) -> WebhookList:
    """List the webhooks, each with its latest deliveries."""
    with reading() as (session, project):
        return WebhookList(
            webhooks=[webhooks.view(session, h) for h in webhooks.of(session, project)]
        )


@route("POST", "/projects/<project>/webhooks", Rule.ADMIN, 201)
def add_webhook(path: ProjectPath, body: webhooks.NewWebhook) -> webhooks.WebhookView:
    """Have events posted to an address."""
    deliveries.resolve(str(body.url), allow_private=store().settings.private_webhooks)
    with writing() as (session, project):
        return webhooks.add(session, project, body)


@route("DELETE", "/projects/<project>/webhooks/<int:webhook>", Rule.ADMIN)
def remove_webhook(path: WebhookPath) -> Done:
    """Remove a webhook, and what still waited to be sent to it."""
    with writing() as (session, project):
        webhooks.remove(session, project, path.webhook)
    return Done()
