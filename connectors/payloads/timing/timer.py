"""The time of each record: from its stamp where that can be believed, and never one that its series already has."""

import zlib

from connectors.core.times import MINUTE, SECOND, format_duration
from connectors.payloads.decoding.syntaxes import DeviceRecord
from connectors.payloads.decoding.time_fields import TOLERANCE, is_date, read_stamp
from connectors.payloads.parser_memory import ParserMemory
from connectors.payloads.tracking.batch import Unsealed
from connectors.payloads.tracking.streams import Run, Stream, Topic
from connectors.payloads.values import Refusal

_EQUAL_REPEATS = 3
"""As many equal messages in a second are a fast device's readings, and no longer a sender's retries."""
_STOPPED_AFTER = 3
"""Records with new values under one stamp, over more than a minute."""


class Timer:
    def __init__(self, memory: ParserMemory) -> None:
        self.notes: list[str] = []
        """A sentence for each device whose clock is off; the caller empties it."""
        self.host_clock_doubtful = False
        """Whether stamps in the future may be right."""
        self._memory = memory
        self._issued = int(memory.get("issued") or 0)

    def retained(self, topic: Topic, stream: Stream, record: DeviceRecord, arrival: int) -> int:
        read = _read(topic, record, arrival)
        if read is None or not read[1] or not is_date(read[0]):
            raise Refusal("retained", "a retained message without a full time may be of any age")
        if stream.fast:
            raise Refusal("retained", "its time in whole seconds is that of several readings")
        return read[0]

    def live(self, topic: Topic, stream: Stream, record: DeviceRecord, readings: Unsealed | None, arrival: int) -> int:
        """The record's time. Updates the clock and the run of `stream`, and raises Refusal for a duplicate.

        `readings` are those of a record with a stamp.
        """
        clock, run = stream.clock, stream.run
        if readings is None or (read := _read(topic, record, arrival)) is None:
            time = clock.on_arrival(arrival)
        else:
            stamp, zoned = read
            if run and run.stamp == stamp and is_date(stamp):
                time = self._repeated(stream, run, readings, arrival)
            else:
                if record.historical:
                    time = stamp
                elif zoned:
                    time = clock.zoned(stamp, arrival, stream.dialect.prompt, record.listed or self.host_clock_doubtful)
                else:
                    time = clock.zoneless(stamp, arrival)
                stream.run = Run(stamp, time, arrival, readings)
            # Any stamp may be the first of a stopped clock, whose next record would take its place after a restart.
            changes, checksum = run.changes if run and run is stream.run else 0, zlib.crc32(readings[1])
            self._memory.set(f"run/{stream.name}", f"{stamp} {time} {stream.fast:d} {changes} {checksum}")
            if time == stamp:
                return time
            self._note_clock(stream, zoned, time == clock.issued)
        if clock.issued > arrival and clock.issued > self._issued:  # or a quick restart would give these times again
            self._issued = clock.issued
            self._memory.set("issued", str(clock.issued))
        return time

    def _repeated(self, stream: Stream, run: Run, readings: Unsealed, arrival: int) -> int:
        """Add a record with the stamp of the one before to `run`. New values follow a millisecond apart."""
        clock = stream.clock
        if run.last is None:  # the one before came before a restart
            if run.changes >= _STOPPED_AFTER and run.time - run.stamp > MINUTE:
                run.began = run.stamp
            elif run.checksum == zlib.crc32(readings[1]) and not stream.fast:
                run.last = readings
                return run.time  # the store knows a duplicate
        stopped = run.changes >= _STOPPED_AFTER and arrival - run.began > MINUTE
        quick = run.stamp % SECOND == 0 and arrival - run.began < 2 * SECOND and not stream.echoes
        if readings == run.last and not stopped:
            run.equal += 1
            if not (quick and (stream.fast or run.equal >= _EQUAL_REPEATS)):
                raise Refusal("duplicate", "the same message again")
        if run.last is not None:
            run.series.update(run.last[0])
        clash = run.last is None or not run.series.isdisjoint(readings[0])
        run.changes += clash and readings != run.last
        run.last = readings
        if stopped:
            run.time = clock.overrule(run.stamp, arrival)
            self._note(stream, "has stopped")
        elif run.time == clock.issued != run.stamp:
            run.time = clock.on_arrival(arrival)
        elif clash:
            run.time, run.series = run.time + 1, set()
            stream.fast |= quick
        return run.time

    def _note_clock(self, stream: Stream, zoned: bool, overruled: bool) -> None:
        clock = stream.clock
        if clock.offset is not None:
            self._memory.set(f"zone/{stream.name}", str(clock.offset))
        if overruled and abs(clock.skew) > TOLERANCE and not stream.skew_reported:
            skew = format_duration(round(abs(clock.skew) / MINUTE) * MINUTE)
            fault = f"is {skew} {'ahead' if clock.skew > 0 else 'behind'}"
            unset = stream.run and not is_date(stream.run.stamp)
            advice = "" if zoned or unset else "; if it shows local time, set timezone"
            self._note(stream, "is not set" if unset else fault, advice)

    def _note(self, stream: Stream, fault: str, advice: str = "") -> None:
        if not stream.skew_reported:
            stream.skew_reported = True
            self.notes.append(f"the clock of {stream.name!r} {fault}, so its readings are timed on arrival{advice}")


def _read(topic: Topic, record: DeviceRecord, arrival: int) -> tuple[int, bool] | None:
    raw = record.stamp
    return None if raw is None or topic.rule.time == "arrival" else read_stamp(raw, topic.zone, arrival)
