"""The bridges and alerts that an owner's settings turn on."""

from typing import TYPE_CHECKING

from comity.bridges.alerts import Alerts
from comity.bridges.discourse import Discourse
from comity.bridges.mastodon import Mastodon
from comity.bridges.matrix import Matrix
from comity.bridges.platform import Platform, SignedWebhook
from comity.bridges.sending import Destination
from comity.bridges.settings import BridgeSettings
from comity.errors import needs_extra
from comity.review.intake.storing import Receipt

if TYPE_CHECKING:
    from comity.bridges.discord import Discord


class Community:
    """`page` is the address of the review page, for the links in alerts."""

    def __init__(self, settings: BridgeSettings, page: str) -> None:
        self.act = settings.act
        self.discord = _discord(settings.discord_token) if settings.discord_token else None
        self.matrix = Matrix(settings.matrix_secret) if settings.matrix_secret else None
        self.webhooks: list[SignedWebhook] = []
        if secret := settings.discourse_secret:
            account = (settings.discourse_api_key, settings.discourse_username)
            self.webhooks.append(Discourse(secret, settings.discourse_url, *account))
        if secret := settings.mastodon_secret:
            self.webhooks.append(Mastodon(secret, settings.mastodon_url, settings.mastodon_token))

        self._platforms: list[Platform] = [*filter(None, [self.discord]), *self.webhooks]
        self.acting = [platform for platform in self._platforms if self.act and not platform.lacks]
        self._alerts = Alerts(settings.alert, page, settings.alert_text) if settings.alert else None
        self.destinations: list[Destination] = [*self.acting, *filter(None, [self._alerts])]
        self._page = page

    def destinations_of(self, receipt: Receipt) -> list[str]:
        return [destination.name for destination in self.destinations if destination.wants(receipt)]

    def described(self) -> list[str]:
        """Say what each bridge will do, for the start of a server."""
        lines = [self._doing(each.name, each.action, each.lacks) for each in self._platforms]
        if self.matrix:
            lines.append(self._doing(self.matrix.name, self.matrix.action, None))
        if self._alerts:
            lines.append(f"Alerts are on. They link to {self._page}, which --public-url changes.")
        return lines

    def _doing(self, name: str, action: str, lacks: str | None) -> str:
        if needed := [*filter(None, [None if self.act else "--act", lacks])]:
            return f"The {name.title()} bridge only watches. With {' and '.join(needed)} it {action}."
        return f"The {name.title()} bridge {action}."


def _discord(token: str) -> "Discord":
    with needs_extra("discord"):
        from comity.bridges.discord import Discord
    return Discord(token)
