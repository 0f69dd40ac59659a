import json

from agents import Model, ModelResponse, Usage, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

set_tracing_disabled(True)


class ScriptedModel(Model):
    """Makes its calls in one turn, and then says what they gave, in order."""

    def __init__(self, *calls):
        self.calls = calls

    async def get_response(self, system_instructions, input, *_, **__):
        told = sorted((item["call_id"], item["output"]) for item in input if item.get("type") == "function_call_output")
        said = ResponseOutputText(type="output_text", text="|".join(output for _, output in told), annotations=[])
        message = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[said])
        calls = [
            ResponseFunctionToolCall(
                type="function_call", call_id=f"call_{index}", name=name, arguments=json.dumps(args)
            )
            for index, (name, args) in enumerate(self.calls)
        ]
        return ModelResponse(output=[message] if told else calls, usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError
