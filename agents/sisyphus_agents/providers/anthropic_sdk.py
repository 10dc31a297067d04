"""What is particular to Anthropic's SDK. Importing this module loads it."""

from typing import Any

import anthropic

package = anthropic
Events = anthropic.AsyncStream[object]
OPTIONS: dict[str, Any] = {"open_telemetry": False}
MODELS_PATH = "/v1/models"
MODELS_QUERY = {"limit": "1000"}


def direct_client(base_url: str, **options: Any) -> anthropic.AsyncAnthropic:
    """The SDK puts `/v1` in each path itself, and people write the address with it or without."""
    return anthropic.AsyncAnthropic(base_url=base_url.removesuffix("/v1"), **options)
