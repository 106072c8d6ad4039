"""One playground in this process, which the tests reach as a browser or a script would."""

import io
import json
from dataclasses import replace

import httpx2
import pytest
from PIL import Image

from wellposed.diffusion.model import DiffusionModel
from wellposed.web.server import playground


class Visitor:
    """Makes the calls that the page makes."""

    def __init__(self, address):
        self.web = httpx2.Client(base_url=address, timeout=300, verify=False)  # no certificates to load
        self.base = f"api/visits/{self.web.post('api/visits').json()['id']}"

    def tab(self, name):
        return self.web.get(self.base).json()["tabs"][name]

    def ask(self, tab, action, **values):
        return self.web.post(f"{self.base}/{tab}/{action}", content=json.dumps(values)).json()["tabs"][tab]

    def wait(self, tab, until=lambda state: not state["tasks"]):
        state = self.tab(tab)
        while not until(state):
            assert state["tasks"], state["messages"]
            state = self.web.get(f"{self.base}/next").json()["tabs"][tab]
        return state

    def do(self, tab, action, **values):
        self.ask(tab, action, **values)
        return self.wait(tab)

    def upload(self, tab, receiver, name, content):
        self.ask(tab, "dismiss")
        self.web.put(f"{self.base}/{tab}/{receiver}", params={"name": name}, content=content)
        return self.wait(tab)

    def draw(self, text, **values):
        return self.do(
            "picture", "draw", **{"text": text, "model": "relations", "count": 1, "seed": 0} | values
        )

    def fetch(self, url):
        return self.web.get(url).raise_for_status().content

    def picture(self):
        return Image.open(io.BytesIO(self.fetch(self.tab("picture")["step"]["picture"]["url"])))


@pytest.fixture(scope="module")
def orchard(orchard):
    """With few steps, since no test here judges its pictures."""
    quick = replace(orchard.preset, sampling_steps=4)
    return DiffusionModel(orchard.pipeline, orchard.name, quick, checker=orchard.checker)


@pytest.fixture(scope="module")
def address(model, orchard):
    with playground(model, orchard, device="cpu") as address:
        yield address


@pytest.fixture
def visit(address):
    """Makes visitors, and ends their visits afterwards."""
    visitors = []

    def visit():
        visitor = Visitor(address)
        visitors.append(visitor)
        return visitor

    yield visit
    for visitor in visitors:
        visitor.web.delete(visitor.base)
        visitor.web.close()
