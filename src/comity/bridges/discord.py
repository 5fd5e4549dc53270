"""Discord: a bot that reads the messages and edits of the servers that it was added to, and deletes some."""

import asyncio
from collections.abc import Awaitable, Callable
from http import HTTPStatus

import aiohttp
import discord

from comity.bridges.platform import Platform
from comity.bridges.posting import NotSentError, wait_after
from comity.bridges.sending import log
from comity.bridges.texts import joined
from comity.review.intake.storing import Submission
from comity.review.items import Item

_INTENTS = discord.Intents(guilds=True, guild_messages=True, message_content=True)
_LONGEST_RETRY_SECONDS = 300
_SECONDS_TO_LOG_IN = 15
_UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE = 10003, 10008
_ADVICE = {
    discord.LoginFailure: "Discord refused the bot's token. Copy a new one into COMITY_DISCORD_TOKEN",
    discord.PrivilegedIntentsRequired: "Turn on the Discord bot's Message Content Intent",
}

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # The bot joins no voice channel.


class Discord(Platform):
    name = "discord"
    action = "deletes what is blocked or removed"

    def __init__(self, token: str) -> None:
        super().__init__(token)
        self._client: discord.Client | None = None
        self._logged_in = asyncio.Event()

    async def listen(
        self, receive: Callable[[Submission], None], report: Callable[[str | None], Awaitable[None]]
    ) -> None:
        """Stay connected. `report` is told what keeps the bot from reading, and None once it reads."""
        retry = 1
        while True:
            try:
                async with self._new_client(receive, report) as self._client:
                    await self._client.login(self._secret)
                    self._logged_in.set()
                    retry = 1
                    await self._client.connect()
            except (discord.LoginFailure, discord.PrivilegedIntentsRequired) as error:
                return await report(f"{_ADVICE[type(error)]}, and start Comity again.")
            except Exception as error:  # discord.py reconnects by itself only once it has been connected.
                await report(f"The Discord bot cannot connect ({type(error).__name__}), and keeps trying.")
            finally:
                self._logged_in.clear()
            await asyncio.sleep(retry := min(2 * retry, _LONGEST_RETRY_SECONDS))

    async def act(self, item: Item) -> float:
        """Delete a message, and any that were flagged with it. discord.py keeps to the rate limit."""
        try:
            await asyncio.wait_for(self._logged_in.wait(), _SECONDS_TO_LOG_IN)
            for id in filter(self.owns, [*item.run, item.id]):
                await self._delete(*self.address_in(id))
        except discord.HTTPException as error:
            forbidden = error.status == HTTPStatus.FORBIDDEN
            advice = " Give the bot the permission Manage Messages in that channel." if forbidden else ""
            wait = wait_after(error.status, error.response.headers, {})
            raise NotSentError(f"The reply was {error.status}.{advice}", error.status, wait) from None
        except (OSError, aiohttp.ClientError):
            raise NotSentError("The bot cannot reach Discord.") from None
        return 0

    async def _delete(self, channel: int, message: int) -> None:
        assert self._client is not None
        try:
            await self._client.get_partial_messageable(channel).get_partial_message(message).delete()
        except discord.NotFound as error:
            if error.code not in (_UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE):
                raise

    def _new_client(
        self, receive: Callable[[Submission], None], report: Callable[[str | None], Awaitable[None]]
    ) -> discord.Client:
        client = discord.Client(intents=_INTENTS, max_messages=None)

        @client.event
        async def on_ready() -> None:
            log.info("The Discord bot is reading %d server(s).", len(client.guilds))
            await report(None)

        @client.event
        async def on_message(message: discord.Message) -> None:
            if comment := self._read(message):
                receive(comment)

        @client.event
        async def on_raw_message_edit(edit: discord.RawMessageUpdateEvent) -> None:
            if edit.message.edited_at:  # A link's preview and a pin are updates too.
                await on_message(edit.message)

        return client

    def _read(self, message: discord.Message) -> Submission | None:
        """Bots are not read, since their logs and Comity's own alerts quote abuse."""
        if message.guild is None or message.author.bot or message.webhook_id:
            return None
        poll = [message.poll.question, *(each.text for each in message.poll.answers)] if message.poll else []
        forwarded = [snapshot.content for snapshot in message.message_snapshots]
        if not (written := joined(message.content, *forwarded, *poll)):
            return None
        referenced = message.reference and message.reference.resolved
        answered = referenced if isinstance(referenced, discord.Message) else None
        channel = (
            getattr(message.channel, "parent", None) or message.channel
        )  # A thread counts as its channel.
        return Submission(
            self.id_of(message.channel.id, message.id, text=written),
            joined(message.clean_content, *forwarded, *poll),
            author=_author(message),
            channel=getattr(channel, "name", None) or str(channel.id),
            url=message.jump_url,
            reply_to=answered.clean_content if answered else None,
            reply_to_author=_author(answered) if answered else None,
            edited=message.edited_at is not None,
        )


def _author(message: discord.Message) -> str:
    return f"{message.author.name}@discord"
