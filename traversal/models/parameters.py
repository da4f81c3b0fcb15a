"""The parameters of a chat request that only Traversal may set."""

from collections.abc import Mapping
from typing import Any

# Each of these would get round the budget, the choice of endpoint, or the tools.
_RESERVED = """model messages tools functions stream n timeout max_tokens max_completion_tokens max_output_tokens
num_predict num_retries max_retries retry_policy fallbacks context_window_fallback_dict model_list api_key api_base
base_url custom_llm_provider deployment_id azure client aws_bedrock_runtime_endpoint"""


def reserved_among(parameters: Mapping[str, Any]) -> set[str]:
    """Those of these parameters, and of their `extra_body`, that are not the user's to set."""
    return {*parameters, *(parameters.get("extra_body") or ())}.intersection(_RESERVED.split())
