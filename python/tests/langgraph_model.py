from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class ScriptedModel(BaseChatModel):
    """Makes its calls in one turn, and then says what the last of them gave."""

    calls: list
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        calls = [{"name": name, "args": args, "id": f"call_{index}"} for index, (name, args) in enumerate(self.calls)]
        message = AIMessage(messages[-1].content) if messages[-1].type == "tool" else AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])
