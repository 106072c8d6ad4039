"""What the two tabs that take many photos share."""

from pathlib import Path
from typing import Any

from wellposed.errors import InputError
from wellposed.io.images import is_picture
from wellposed.web.files import Stored
from wellposed.web.forms import FieldError, Form
from wellposed.web.models import MOST_PHOTOS
from wellposed.web.tabs.tab import Setting, Tab


class PhotosTab(Tab):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.photos: dict[str, Stored] = {}  # by address
        self.actions |= {"remove": self.remove, "clear": self.clear}
        self.receivers["add"] = self.add

    def add(self, path: Path) -> None:
        """A file that cannot be used is named and left out, and so never stops the work on the others."""
        if not is_picture(path):
            self.tell("warning", f"Left out {path.name}, which is not a photo.")
            return
        try:
            self.include(self.files.adopt(path))
        except InputError as error:
            self.tell("warning", f"Left out: {error}")

    def include(self, photo: Stored) -> None:
        with self.lock:
            if len(self.photos) >= MOST_PHOTOS:
                raise InputError(f"photos beyond the limit of {MOST_PHOTOS}.")
            self.photos[photo.url] = photo

    def remove(self, form: Form) -> None:
        with self.lock:
            self.photos.pop(form.text("photo"), None)

    def clear(self, form: Form) -> None:
        with self.lock:
            self.photos.clear()

    def chosen(self) -> list[Stored]:
        if not self.photos:
            raise FieldError("photos", "Add some photos first.")
        return [*self.photos.values()]

    def contents(self) -> dict[str, Any]:
        return {"photos": [photo.view() for photo in self.photos.values()]}
