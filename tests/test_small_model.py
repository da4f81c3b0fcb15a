"""A real, very weak model: in this process, and behind a real Ollama server if `ollama` is on the PATH.

The model rarely does anything useful, which is the point: whatever it writes, the limits and the checks must hold.
"""

import os
import shutil
import socket
import subprocess
import time
from types import SimpleNamespace

import huggingface_hub
import pytest
from conftest import EXAMPLE

from traversal import Budget, TraversalError, settings
from traversal.models.cache import ModelCache
from traversal.models.local import cores

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# ChatML, with the tools listed first. Ollama takes tools only for a model whose template uses them.
MODELFILE = '''FROM .
PARAMETER stop <|im_end|>
TEMPLATE """{{ range .Tools }}Tool: {{ .Function.Name }}
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}
<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''


@pytest.fixture
def ollama(tmp_path):
    """The address of a server of the test's own, which has the model as `tiny`."""
    if not shutil.which("ollama"):
        pytest.skip("needs ollama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    models = settings.load().models / "ollama-for-tests"
    environment = os.environ | {"OLLAMA_HOST": host, "OLLAMA_MODELS": str(models), "OLLAMA_NO_CLOUD": "1"}

    def succeeds(*command):
        return not subprocess.run(["ollama", *command], env=environment, cwd=tmp_path, capture_output=True).returncode

    with subprocess.Popen(["ollama", "serve"], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while not succeeds("list"):
                assert server.poll() is None
                time.sleep(0.2)
            if not succeeds("show", "tiny"):
                huggingface_hub.snapshot_download(MODEL, local_dir=tmp_path, allow_patterns=["*.json", "*.safetensors"])
                (tmp_path / "Modelfile").write_text(MODELFILE)
                assert succeeds("create", "tiny")
            yield f"http://{host}"
        finally:
            server.terminate()


def test_a_weak_model_gets_no_invention_past_the_checks(example, ollama):
    budget = Budget(calls=4, tokens=12_000)
    # Left alone, the model may ramble up to its cap, which outlasts the budget's seconds on a slow processor.
    sampling = {"seed": 1, "temperature": 0, "stop": ["<|im_end|>", "\n", ".", ","], "num_thread": cores()}
    options = {"model": "ollama_chat/tiny", "api_base": ollama, "model_kwargs": sampling}
    result = example.ask("Who poisoned Queen Ysolde?", budget=budget, **options)
    calls = [event for event in example.trace().events if event.kind == "called"]
    assert calls and not any(event.failure for event in calls)
    assert 0 < result.usage.output_tokens < result.usage.tokens <= budget.tokens
    assert result.usage.calls <= budget.calls and result.usage.usd == 0
    assert bool(result.answer) == bool(result.citations)
    assert all(citation.quote in (EXAMPLE / citation.document).read_text() for citation in result.citations)


@pytest.mark.slow
def test_a_real_models_tool_call_is_carried_out(example, ollama):
    """So small a model writes a call only under a grammar. The words in it are its own."""
    pattern = {"type": "string", "minLength": 3, "maxLength": 12}
    arguments = {"type": "object", "properties": {"pattern": pattern}, "required": ["pattern"]}
    call = {"name": {"const": "find"}, "arguments": arguments}
    grammar = {"type": "object", "properties": call, "required": list(call)}
    sampling = {"seed": 1, "temperature": 0, "num_thread": cores(), "format": grammar}
    options = {"model": "ollama_chat/tiny", "api_base": ollama, "model_kwargs": sampling, "navigator": "tools"}
    # Two turns, and the call that is held back for the judge.
    result = example.ask("Who poisoned Queen Ysolde?", budget=Budget(calls=3, seconds=280), **options)
    [found] = [event for event in example.trace().events if event.kind == "found"]
    assert found.total == example.find(found.pattern).total
    assert (result.status, result.usage.calls) == ("unsure", 2)


def test_builtin_runs_a_model_in_this_process_and_counts_its_calls(example):
    budget = Budget(calls=6, tokens=9000)
    result = example.ask("Who poisoned Queen Ysolde?", model="builtin/SmolLM2-135M", budget=budget)
    trace = example.trace()
    calls = [event for event in trace.events if event.kind == "called"]
    assert {"plan", "read"} <= {event.task for event in calls} and not any(event.failure for event in calls)
    assert result.usage.calls == len(calls) and 0 < result.usage.output_tokens < result.usage.tokens <= budget.tokens
    [reading, *_] = [event for event in calls if event.task == "read"]
    written = trace.prompts[reading.prompt][-1]["content"]
    assert written == "unknown" or "Dorran" in written, "a wrong conversion writes nonsense"
    assert "Dorran Quill" in result.answer and result.usage.usd == 0
    assert all(citation.quote in (EXAMPLE / citation.document).read_text() for citation in result.citations)


@pytest.mark.parametrize(("short_of", "cause"), [("disk", "make room"), ("memory", "of memory")])
def test_a_model_that_would_not_fit_is_refused_before_it_is_converted(tmp_path, monkeypatch, short_of, cause):
    (tmp_path / "large").mkdir()
    with (tmp_path / "large/model.safetensors").open("wb") as weights:
        weights.truncate(6_000_000_000)
    free = {"disk": 10**12, "memory": 10**12, short_of: 10**9}
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free["disk"]))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free["memory"]))
    with pytest.raises(TraversalError, match=cause):
        ModelCache(tmp_path / "models", print).get(str(tmp_path / "large"))
