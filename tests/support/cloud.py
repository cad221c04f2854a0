"""Modal's servers, stood in for. Payloads go through the SDK's own writer and reader."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import modal
from modal import _serialization
from modal._utils.function_utils import _process_result
from modal_proto.api_pb2 import DATA_FORMAT_CBOR, GenericResult

from goldloop_workers.remote import app


@dataclass
class Call:
    object_id: str
    function: str
    request: dict
    # Each look at the call first does the next of these, which may raise.
    looks: list
    format: int = DATA_FORMAT_CBOR
    result: GenericResult | None = None
    cancelled: bool = False

    def get(self, timeout):
        if self.looks:
            self.looks.pop(0)(self)
        self.result = self.result or self._run()
        return asyncio.run(_process_result(self.result, self.format, None))

    def _run(self):
        try:
            reply = getattr(app, self.function).local(self.request)
        except Exception as error:
            return GenericResult(status=GenericResult.GENERIC_STATUS_FAILURE, exception=repr(error))
        data = _serialization.serialize_data_format(reply, self.format)
        return GenericResult(status=GenericResult.GENERIC_STATUS_SUCCESS, data=data)

    def cancel(self):
        self.cancelled = True


@dataclass
class Cloud:
    calls: list = field(default_factory=list)
    looks: list = field(default_factory=list)

    def spawn(self, function, request):
        assert _serialization.get_preferred_payload_format() == DATA_FORMAT_CBOR
        sent = _serialization.serialize_data_format(request, DATA_FORMAT_CBOR)
        received = _serialization.deserialize_data_format(sent, DATA_FORMAT_CBOR, None)
        self.calls.append(Call(f"fc-{len(self.calls)}", function, received, self.looks))
        return self.calls[-1]

    def install(self, monkeypatch):
        def from_name(name, function):
            if name != app.app.name:
                raise modal.exception.NotFoundError(f"App '{name}' not found")
            return SimpleNamespace(spawn=partial(self.spawn, function))

        def from_id(call_id):
            return next(each for each in self.calls if each.object_id == call_id)

        monkeypatch.setattr(modal.Function, "from_name", from_name)
        monkeypatch.setattr(modal.FunctionCall, "from_id", from_id)
        return self
