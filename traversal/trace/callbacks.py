"""Sends spans to LangChain callback handlers: runs and agents as chains, model calls as chat model runs."""

from typing import Any

from langchain_core.callbacks import (
    BaseCallbackHandler,
    BaseCallbackManager,
    CallbackManager,
    CallbackManagerForLLMRun,
)
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, LLMResult

from traversal.errors import TraversalError, UsageError
from traversal.trace import TraceSpan


class CallbackSpan:
    """An `OpenSpan` on a LangChain run."""

    def __init__(self, manager: CallbackManager, run: Any = None) -> None:
        """`manager` starts the runs within this one."""
        self._manager, self._run = manager, run

    @classmethod
    def of(cls, callbacks: Any) -> "CallbackSpan":
        """For a list of handlers, or for the manager of a LangChain run within which ours should show."""
        # `CallbackManager.configure` is avoided: it would add LangSmith if the environment has its switch.
        if isinstance(callbacks, BaseCallbackManager):
            handlers = list(callbacks.inheritable_handlers)
            return cls(CallbackManager(handlers, handlers, callbacks.parent_run_id))
        handlers = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
        for handler in handlers:
            if not isinstance(handler, BaseCallbackHandler):
                raise UsageError(f"A callback is a {type(handler).__name__}; give LangChain callback handlers.")
        return cls(CallbackManager(handlers, handlers))

    def start_child(self, span: TraceSpan) -> "CallbackSpan":
        """Starts a LangChain run within this one."""
        if span.kind == "model call":
            messages = convert_to_messages([_plain(message) for message in span.input or ()])
            parameters = {"model": span.name, **span.attributes}
            [call] = self._manager.on_chat_model_start(
                {"name": span.name}, [messages], name=span.name, invocation_params=parameters
            )
            return CallbackSpan(self._manager, call)
        name = f"{'traversal' if span.kind == 'run' else 'agent'} {span.name}"
        inputs = span.attributes | ({"question": span.input} if span.with_text else {})
        chain = self._manager.on_chain_start({"name": name}, inputs, name=name)
        return CallbackSpan(chain.get_child(), chain)

    def end(self, span: TraceSpan) -> None:
        """Ends the LangChain run."""
        is_model_call = isinstance(self._run, CallbackManagerForLLMRun)
        if span.error:
            report = self._run.on_llm_error if is_model_call else self._run.on_chain_error
            report(TraversalError(span.error))
        elif is_model_call:
            self._run.on_llm_end(_llm_result(span))
        else:
            self._run.on_chain_end(span.attributes | ({"answer": span.output} if span.with_text else {}))


def _plain(message: dict[str, Any]) -> dict[str, Any]:
    """A message that LangChain can always read. Tool calls become text, since their arguments may be broken."""
    functions = [call.get("function") or {} for call in message.get("tool_calls") or ()]
    calls = [f"{function.get('name')}({function.get('arguments')})" for function in functions]
    content = "\n".join(filter(None, [str(message.get("content") or ""), *calls]))
    plain = {"role": message.get("role", "assistant"), "content": content}
    return plain | ({"tool_call_id": message["tool_call_id"]} if "tool_call_id" in message else {})


def _llm_result(span: TraceSpan) -> LLMResult:
    sent, received = span.attributes["input_tokens"], span.attributes["output_tokens"]
    message = AIMessage(
        _plain(span.output or {})["content"],
        usage_metadata={"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received},
        response_metadata={"model_name": span.name},
    )
    usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    return LLMResult(
        generations=[[ChatGeneration(message=message)]], llm_output={"model_name": span.name, "token_usage": usage}
    )
