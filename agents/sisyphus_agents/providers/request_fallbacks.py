"""What a request can do without, once a host has refused it. Each retry is announced."""

import re

from msgspec.structs import replace

from sisyphus_agents.providers.base import Request
from sisyphus_agents.providers.quirks import Quirks

_NO_IMAGES = re.compile(
    r"(not|n't|no endpoints found that) support.{0,30}(image|vision)|(image|vision).{0,40}(not|only) supported"
    r"|unknown variant .image_url|not a multimodal"
)
_NO_EFFORT = re.compile(r"effort|output_config|support thinking|enable_thinking")
# By the field that we add, the words that refuse it.
_EXTRAS = {
    "stream_options": "stream_options|include_usage",
    "cache_control": "cache_control",
    "include": "encrypted.content is not supported|parameter: .include.",
}


def conceded(quirks: Quirks, request: Request, complaint: str) -> Quirks:
    """The same quirks where the complaint names nothing that is ours to leave out."""
    words = complaint.lower()
    if _NO_IMAGES.search(words) and "format" not in words:
        return replace(quirks, images=False)
    if "set reasoning_effort to 'none'" in words:  # newer GPT models, with tools, over Chat Completions
        return replace(quirks, efforts=("none",), body=quirks.body | {"reasoning_effort": "none"})
    if refused := [name for name, pattern in _EXTRAS.items() if re.search(pattern, words)]:
        quirks = replace(quirks, body={name: value for name, value in quirks.body.items() if name not in refused})
        quirks = replace(quirks, marks_last_block=quirks.marks_last_block and "cache_control" not in refused)
    if re.search(r"reasoning_content.{0,60}(must be passed back|is missing)", words):  # DeepSeek behind a gateway
        quirks = replace(quirks, assistant_message={"reasoning_content": " "})
    if "prompt_cache_key" in words:
        quirks = replace(quirks, cache_key=False)
    if "eager_input_streaming" in words:
        quirks = replace(quirks, tool={})
    if re.search(r"reasoning.summar", words):  # an organisation must be verified to get them
        quirks = replace(quirks, thinking_on={})
    if re.search(r"adaptive.thinking|thinking.(type.adaptive|display)|tag .adaptive", words):
        quirks = replace(quirks, thinks=False)
    if request.effort and request.effort_is_default and _NO_EFFORT.search(words):
        quirks = replace(quirks, efforts=None, thinks_at_effort=False)
    return quirks
