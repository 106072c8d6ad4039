"""A visitor to the playground, for the benchmarks."""

from collections.abc import Iterable
from pathlib import Path

import httpx2


class Visitor:
    """Calls the page as its scripts do, and waits for the work to end."""

    def __init__(self, address: str) -> None:
        self.web = httpx2.Client(base_url=address, timeout=None)
        self.base = f"api/visits/{self.web.post('api/visits').json()['id']}"

    def ask(self, tab: str, action: str, **values: object) -> None:
        self._wait(tab, self.web.post(f"{self.base}/{tab}/{action}", json=values))

    def upload(self, tab: str, receiver: str, path: Path) -> None:
        address = f"{self.base}/{tab}/{receiver}"
        self._wait(tab, self.web.put(address, params={"name": path.name}, content=path.read_bytes()))

    def _wait(self, tab: str, reply: httpx2.Response) -> None:
        while (state := reply.json()["tabs"][tab])["tasks"]:
            reply = self.web.get(f"{self.base}/next")
        assert all(message["kind"] != "error" for message in state["messages"]), state["messages"]

    def draw(self, model: str, text: str, n: int, size: int | None = None) -> None:
        self.ask("picture", "draw", model=model, text=text, count=n, seed=0, size=size)

    def open(self, photo: str, action: str = "", text: str = "", model: str = "relations") -> None:
        """Opening a picture also describes it."""
        self.upload("picture", "open", Path(photo))
        if action:
            self.ask("picture", action, model=model, text=text, seed=0)

    def choose(self, tab: str, photos: Iterable[Path]) -> None:
        self.ask(tab, "clear")
        for path in photos:
            self.upload(tab, "add", path)

    def learn(self, photos: Path, **lesson: object) -> None:
        """The page then draws a comparison too."""
        self.choose("rules", photos.glob("*/*.png"))
        self.ask("rules", "learn", **lesson)

    def compare(self, rule: str, n: int) -> None:
        self.upload("rules", "load", Path(rule))
        self.ask("rules", "compare", count=n, seed=0)
