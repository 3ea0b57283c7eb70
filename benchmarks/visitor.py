"""A visitor without a browser. It speaks to the server as Streamlit's frontend does."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import requests
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect

PATIENCE = 60  # An answer may take this many seconds.
_XSRF = "_streamlit_xsrf"
_HOLD_A_VALUE = ("number_input", "checkbox", "selectbox", "slider", "text_input", "pagination")


class BadPage(Exception):
    """The server answered, but not with the page that was asked for."""


class Visitor:
    def __init__(self, address: str, web: requests.Session, socket: ClientConnection) -> None:
        self.address, self.web, self.socket = address, web, socket
        self.state = ClientState()
        self.session: Any = None  # This is the latest NewSession message.
        # Each place has a kind and a message.
        self.elements: dict[tuple[int, ...], tuple[str, Any]] = {}
        self.drawn: dict[tuple[int, ...], tuple[str, Any]] = {}  # These are the present run's.
        self._is_whole_run = True
        self.widgets: dict[str, WidgetState] = {}
        self.timer: Any = None  # This is the AutoRerun message of a fragment that repeats.
        self.title = ""
        self.runs_begun = 0  # These include the runs that gave way to another.
        self._runs = 0
        # Each message is kept with the run that last used it.
        self._cache: dict[str, tuple[int, ForwardMsg]] = {}

    @property
    def link(self) -> dict[str, str]:
        return dict(parse_qsl(self.state.query_string))

    def all(self, kind: str) -> list[Any]:
        return [each for found, each in self.elements.values() if found == kind]

    def alerts(self, *formats: int) -> list[str]:
        return [each.body for each in self.all("alert") if each.format in formats]

    def find(self, kind: str, key: str) -> Any:
        """A widget, by its key or its label."""
        for each in self.all(kind):
            if key in (each.id.split("-", 2)[-1], getattr(each, "label", None)):
                return each
        raise BadPage(f"There is no {kind} {key!r} at {self.state.query_string}.")

    async def open(self, page: str, link: Mapping[str, Any] | None = None) -> float:
        """This and the other actions return the seconds until the page was whole again."""
        path = "" if page == "home" else page
        self.state = ClientState(page_name=path, query_string=urlencode(link or {}))
        self.state.context_info.url = f"{self.address}/{path}"
        self.widgets.clear()
        seconds = await self.run()
        if not self.all("heading"):
            raise BadPage(f"/{path} is empty.")
        return seconds

    async def set_number(self, key: str, value: int) -> float:
        widget = self.find("number_input", key)
        field = "int_value" if widget.data_type == widget.INT else "double_value"
        self.widgets[widget.id] = WidgetState(id=widget.id, **{field: value})
        seconds = await self.run()
        if float(self.link.get(key, "nan")) != value:
            raise BadPage(f"{key}={value} did not reach the link {self.state.query_string}.")
        return seconds

    async def click(self, label: str) -> float:
        return await self.run(WidgetState(id=self.find("button", label).id, trigger_value=True))

    async def tick(self) -> float:
        """Wait for a fragment's timer, then run the fragment."""
        await asyncio.sleep(self.timer.interval)
        return await self.run(fragment=self.timer.fragment_id)

    async def upload(self, name: str, data: bytes) -> float:
        start, state = time.perf_counter(), WidgetState(id=self.all("file_uploader")[0].id)
        asked = {"file_names": [name], "session_id": self.session.initialize.session_id}
        await self._send(BackMsg(file_urls_request=asked | {"request_id": name}))
        urls = (await self._until("file_urls_response")).file_urls_response.file_urls[0]
        answer = await asyncio.to_thread(
            self.web.put,
            self.address + urls.upload_url,
            files={"file": (name, data)},
            headers={"X-Xsrftoken": self.web.cookies[_XSRF]},
            timeout=PATIENCE,
        )
        answer.raise_for_status()
        files = state.file_uploader_state_value.uploaded_file_info
        files.add(name=name, size=len(data), file_id=urls.file_id, file_urls=urls)
        await self.run(state)
        return time.perf_counter() - start

    async def run(self, *once: WidgetState, fragment: str = "") -> float:
        start = time.perf_counter()
        await self.ask(*once, fragment=fragment)
        return await self.answer() - start

    async def ask(self, *once: WidgetState, fragment: str = "") -> None:
        request = BackMsg(rerun_script=self.state)
        rerun = request.rerun_script
        rerun.fragment_id, rerun.is_auto_rerun = fragment, bool(fragment)
        rerun.widget_states.widgets.extend([*self.widgets.values(), *once])
        rerun.cached_message_hashes.extend(self._cache)
        await self._send(request)

    async def answer(self) -> float:
        """Wait for a run to end, and return the clock's reading at that moment."""
        status = ForwardMsg.FINISHED_EARLY_FOR_RERUN
        while status == ForwardMsg.FINISHED_EARLY_FOR_RERUN:
            status = (await self._until("script_finished")).script_finished
        ended = time.perf_counter()

        if status == ForwardMsg.FINISHED_WITH_COMPILE_ERROR or self.all("exception"):
            raise BadPage(f"{self.state.context_info.url}?{self.state.query_string} crashed.")
        if errors := self.alerts(Alert.ERROR):
            raise BadPage(errors[0])
        self._runs += 1
        oldest = self._runs - self.session.config.max_cached_message_age
        self._cache = {hash: each for hash, each in self._cache.items() if each[0] >= oldest}
        self._read_widgets()
        return ended

    async def _send(self, message: BackMsg) -> None:
        await self.socket.send(message.SerializeToString())

    async def _until(self, kind: str) -> ForwardMsg:
        async with asyncio.timeout(PATIENCE):
            while True:
                data = await self.socket.recv(decode=False)
                self._take(message := ForwardMsg.FromString(data))
                if message.WhichOneof("type") == kind:
                    return message

    def _take(self, message: ForwardMsg) -> None:
        place = tuple(message.metadata.delta_path)
        if message.ref_hash:
            message = self._cache[message.ref_hash][1]
        if message.metadata.cacheable:
            self._cache[message.hash] = self._runs, message
        match message.WhichOneof("type"):
            case "new_session":
                self.session = message.new_session
                self.runs_begun += 1
                self._is_whole_run, self.drawn = not message.metadata.run.fragment_ids, {}
                self.timer = None if self._is_whole_run else self.timer
            case "script_finished" if message.script_finished != message.FINISHED_EARLY_FOR_RERUN:
                self.elements = self.drawn if self._is_whole_run else self.elements | self.drawn
            case "delta" if kind := message.delta.new_element.WhichOneof("type"):
                self.drawn[place] = kind, getattr(message.delta.new_element, kind)
            case "navigation":
                self.state.page_script_hash = message.navigation.page_script_hash
                self.state.page_name = ""
            case "page_config_changed":
                self.title = message.page_config_changed.title
            case "page_info_changed":
                self.state.query_string = message.page_info_changed.query_string
            case "auto_rerun":
                self.timer = message.auto_rerun
            case "stop_auto_rerun":
                self.timer = None
            case "page_not_found":
                raise BadPage(f"There is no page {message.page_not_found.page_name!r}.")

    def _read_widgets(self) -> None:
        """The frontend sends every widget's value with each request, not only the changed one."""
        old, self.widgets = self.widgets, {}
        for place, (kind, widget) in self.elements.items():
            if kind in _HOLD_A_VALUE:
                stays = widget.id in old and not (widget.set_value and place in self.drawn)
                self.widgets[widget.id] = old[widget.id] if stays else _state_of(kind, widget)


def _state_of(kind: str, widget: Any) -> WidgetState:
    if kind == "selectbox":
        text = widget.raw_value if widget.set_value else widget.options[widget.default]
        return WidgetState(id=widget.id, string_value=text)
    value = widget.value if widget.set_value else widget.default
    if kind == "slider":
        return WidgetState(id=widget.id, double_array_value={"data": value})
    if kind == "pagination" or (kind == "number_input" and widget.data_type == widget.INT):
        return WidgetState(id=widget.id, int_value=int(value))
    field = {"number_input": "double_value", "checkbox": "bool_value"}.get(kind, "string_value")
    return WidgetState(id=widget.id, **{field: value})


@asynccontextmanager
async def visiting(address: str) -> AsyncIterator[Visitor]:
    with requests.Session() as web:
        await asyncio.to_thread(web.get, f"{address}/_stcore/health", timeout=PATIENCE)
        cookies = "; ".join(f"{name}={value}" for name, value in web.cookies.items())
        async with connect(
            f"{address.replace('http', 'ws', 1)}/_stcore/stream",
            origin=address,
            subprotocols=["streamlit", "PLACEHOLDER_AUTH_TOKEN"],
            additional_headers={"Cookie": cookies},
            max_size=None,
            open_timeout=PATIENCE,
            ping_interval=None,
        ) as socket:
            yield Visitor(address, web, socket)
