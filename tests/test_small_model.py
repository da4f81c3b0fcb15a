"""The chat path against a real Ollama server and a real, very weak model. It needs `ollama` on the PATH.

The model rarely does anything useful, which is the point: whatever it writes, the limits and the checks must hold.
"""

import os
import shutil
import socket
import subprocess
import time

import huggingface_hub
import pytest
from conftest import EXAMPLE

from traversal import Budget, settings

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

pytestmark = pytest.mark.skipif(not shutil.which("ollama"), reason="needs ollama")


@pytest.fixture
def ollama(tmp_path):
    """The address of a server of the test's own, which has the model as `tiny`."""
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
    budget = Budget(calls=2, tokens=9000)
    options = {"model": "ollama_chat/tiny", "api_base": ollama, "model_kwargs": {"seed": 1, "temperature": 0}}
    result = example.ask("Who poisoned Queen Ysolde?", budget=budget, **options)
    calls = [event for event in example.trace().events if event.kind == "called"]
    assert calls and not any(event.failure for event in calls)
    assert 0 < result.usage.output_tokens < result.usage.tokens <= budget.tokens
    assert result.usage.calls <= budget.calls and result.usage.usd == 0
    assert bool(result.answer) == bool(result.citations)
    assert all(citation.quote in (EXAMPLE / citation.document).read_text() for citation in result.citations)
