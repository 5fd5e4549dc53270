"""Measuring under one channel's settings, since a file's comments are all judged alike."""

from collections.abc import Iterable
from typing import Annotated

import typer

from comity.detector import Detector
from comity.errors import InputError

Channel = Annotated[str | None, typer.Option(help="Use the policy's settings for this channel.")]


def channel_notes(detectors: Iterable[Detector], channel: str | None) -> tuple[str, ...]:
    """Say which settings apply. A channel that no policy has is refused."""
    channels = list(dict.fromkeys(name for detector in detectors for name in detector.channels))
    if channel is None:
        note = f"The settings of the channels {', '.join(channels)} are not used. Choose one with --channel."
        return (note,) * bool(channels)
    if channel not in channels:
        known = f"It has {', '.join(channels)}." if channels else "Give a --policy that has some."
        raise InputError(f"The policy has no settings for the channel {channel!r}. {known}")
    return (f"Every comment is judged under the settings of the channel {channel}.",)
