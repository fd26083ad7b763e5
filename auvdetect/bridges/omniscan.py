"""The bridge to Cerulean's Omniscan 450: one TCP connection for each side."""

import time

from auvdetect.bridges.feed import LiveSonar, Message
from auvdetect.bridges.links import TcpLink, parse_address
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State
from auvdetect.errors import InputError
from auvdetect.formats.logs.vehicles.clocks import LIVE_SLEW, PingClock
from auvdetect.formats.logs.vehicles.frames import Frames
from auvdetect.formats.logs.vehicles.omniscan import FRAMING, Omniscan, ping_params
from auvdetect.formats.logs.vehicles.pings import PORT, STARBOARD
from auvdetect.formats.logs.vehicles.sides import LIVE_PATIENCE_S, SidePing
from auvdetect.records import SIDES

PING_PORT = 51_200
_CLAIM_S = 5.0
# A device's clock is set by its first ping, which a busy computer or network may have delayed by this much.
_FIRST_DELAY_S = 0.5


class Bridge(LiveSonar):
    decoder: Omniscan

    def __init__(self, settings: Settings, state: State) -> None:
        super().__init__(settings, state, Omniscan(settings.read_options()))
        sided = [(settings.port_side, PORT), (settings.starboard_side, STARBOARD)]
        devices = [(text, side) for text, side in (*sided, *((one, None) for one in settings.address)) if text]
        if not 1 <= len(devices) <= 2:
            raise InputError(
                "the omniscan bridge needs one or two devices, as addresses or port_side and starboard_side"
            )
        self.links = [TcpLink(parse_address(text, "an Omniscan's address", PING_PORT, "tcp")) for text, _ in devices]
        self._sides = [side for _, side in devices]
        self._frames = [Frames(FRAMING, self.decoder.damage) for _ in devices]
        self._started = [0] * len(devices)
        pairer = self.decoder.pairer
        pairer.patience_s, pairer.first_error_s = 0.0, _FIRST_DELAY_S
        if len(devices) == 2:
            pairer.patience_s = self.pause_s = LIVE_PATIENCE_S
        self._clocks = [PingClock(LIVE_SLEW), PingClock(LIVE_SLEW)]
        # For each side, the device that last sent it, and when.
        self._claims: dict[int, tuple[int, float]] = {}

    def receive(self, now: float) -> list[Message]:
        sides: list[list[SidePing]] = [[], []]
        for device, link in enumerate(self.links):
            for data, last in link.read():
                for frame in self._frames[device].feed(data, last):
                    profile = self.decoder.profile_of(frame, self._sides[device])
                    if profile and self._may_be(device, profile.side, now):
                        sides[profile.side].append(profile)
            if self._started[device] != link.opened and self._command(device, enable=True):
                self._started[device] = link.opened
        now, timed = time.time(), list[SidePing]()  # Only now is it sure that all of them had arrived.
        # A side that is met anew is set by the one that is running.
        for side in sorted((PORT, STARBOARD), key=lambda side: not self._clocks[side].is_set):
            if sides[side]:
                times = self._clocks[side].times_of([profile.time for profile in sides[side]], now, self.lead_s)
                timed += [profile._replace(time=at) for profile, at in zip(sides[side], times, strict=True)]
                self.lead_s = max(times[-1] - now, 0.0)
        if not timed:
            return []
        timed.sort(key=lambda profile: profile.time)
        return self.messages_of([ping for profile in timed for ping in self.decoder.pairer.add(profile)])

    def _may_be(self, device: int, side: int, now: float) -> bool:
        owner, at = self._claims.get(side, (device, now))
        if owner != device and now - at < _CLAIM_S:
            self.decoder.note(f"both devices claim the {SIDES[side]} side, so one is left out; give --port-side")
            self.decoder.pairer.patience_s = 0.0  # The other side will never come.
            return False
        self._claims[side] = device, now
        return True

    def _command(self, device: int, enable: bool) -> bool:
        settings = self.settings
        if not settings.start_pinging or settings.range_m is None:
            return True
        return self.links[device].write(
            ping_params(settings.range_m, settings.samples, 1 / settings.ping_rate_hz, enable)
        )

    def seen(self) -> dict[str, str]:
        sides = {f"{SIDES[side]} side": str(self.links[device].address) for side, (device, _) in self._claims.items()}
        return super().seen() | sides

    def close(self) -> None:
        for device, link in enumerate(self.links):
            self._command(device, enable=False)
            link.read()  # Closing with bytes unread resets the connection, and the command could be lost.
        super().close()
