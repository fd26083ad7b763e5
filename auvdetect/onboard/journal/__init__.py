"""The daemon's durable record: written aboard, one file for each mission, and read on any computer."""

from auvdetect.onboard.journal.appender import Event
from auvdetect.onboard.journal.missions import MissionFile, check_name, choose_missions, find_missions, is_journal
from auvdetect.onboard.journal.reader import describe_journal, read_journal, read_mission
from auvdetect.onboard.journal.writer import Entry, Journal, lock_folder, unwritten_for_s

__all__ = [
    "Entry",
    "Event",
    "Journal",
    "MissionFile",
    "check_name",
    "choose_missions",
    "describe_journal",
    "find_missions",
    "is_journal",
    "lock_folder",
    "read_journal",
    "read_mission",
    "unwritten_for_s",
]
