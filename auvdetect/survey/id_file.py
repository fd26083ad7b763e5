"""The file of `--ids`. It is no format of its own, but an ordinary export of contacts in JSON Lines."""

import os

from auvdetect.errors import InputError
from auvdetect.files import PathLike, check_writable
from auvdetect.formats.gis.exports import export
from auvdetect.formats.gis.lists import read_list
from auvdetect.records import Contact
from auvdetect.survey.ids import Register


def load_register(path: PathLike | None) -> Register:
    """The register stored at `path`. It is empty if the file is not there yet, or if `path` is None."""
    if path is None:
        return Register()
    if not os.fspath(path).lower().endswith(".jsonl"):
        raise InputError(f"{path}: the register of ids is JSON Lines; give it a name that ends in .jsonl")
    check_writable(path)
    if not os.path.exists(path):
        return Register()

    listed = read_list(path, missing=True)
    ids = [contact.id for contact in listed.contacts]
    if listed.detections or listed.coverage or 0 in ids or len(set(ids)) < len(ids):
        raise InputError(f"{path}: not a register of ids: it must hold contacts, each with an id of its own")
    register = Register(listed.contacts)
    register.reserve(listed.last_id)
    return register


def save_register(register: Register, path: PathLike | None) -> None:
    """Store the register, unless `path` is None. Do this before the export, so that no id is out unregistered."""
    if path is not None:
        export(register.entries(), Contact, "jsonl", path)
