"""Decides from a server's error what can be done about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from sisyphus_agents.protocol.text import headline
from sisyphus_agents.providers.base import FailureKind, ProviderError
from sisyphus_agents.providers.clouds import is_sign_in_fault
from sisyphus_agents.providers.network_faults import causes, certificate_fault

LONGEST_WAIT = 60
OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt (is )?too long|input is too long|maximum prompt length"
    r"|exceeds? (the )?(max(imum)? (number of tokens|length)|model token limit)|input token count.*exceeds"
    r"|range of input length|reduce the length of the messages|request[ _](entity )?too[ _]large|too many tokens"
    r"|max_model_len|maximum model length|input tokens exceed"
)
SPENT = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|credit balance|billing_(error|hard_limit)|usage[ _]limit"
    r"|exceeded.your.current.quota|exceeded_current_quota|spend(ing)?[ _]limit|out of credits|arrearage"
)
PER_MINUTE = re.compile(r"per.?(min|sec)|\b[rt]p[ms]\b|#token-limit|throttl|retrydelay")
NOT_SOON = re.compile(r"per.?day|free allocated quota")
RATE_LIMIT = re.compile(r"rate.?limit|too many requests|throttl")
BLOCKED = re.compile(
    r"policy_?violation|(cyber|bio|content|safety)_(policy|filter|violation)|violating our usage polic"
    r"|data_?inspection_?failed|prohibited_content|content exists risk|requires moderation"
    r"|content (filtering|management) policy|violates usage guidelines|for safety reasons|unsafe or sensitive content"
)
MISFORMED = re.compile(
    r"tool_use_failed|output_parse_failed|(failed to parse|error parsing) tool.call|malformed_function_call"
)
BAD_KEY = re.compile(r"authentication_error|invalid[ _](x-)?api[ _-]key|(incorrect|valid) api key|api key not valid")
NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|not a valid|no such) model|model\b.{0,80}(not exist|not found)|decommissioned"
)
BAD_SETTING = re.compile(
    r"temperature|effort|thinking\.type|budget_tokens|max_(completion_|output_)?tokens|stream_options|cache_control"
    r"|(unsupported|unknown|unrecognized)[ _](parameter|request argument)|not support tools|tools[.\[]\d|--jinja"
)
BAD_CONTENT = re.compile(r"invalid_request|invalid_prompt|invalid_image|bad_request|model_not_found")


class AccessError(ProviderError):
    """Its remedy depends on the provider's settings, which whoever sent the request adds."""

    def __init__(self, reason: str, *, key: bool) -> None:
        super().__init__("fatal", reason)
        self.key = key


def refusal(why: str) -> ProviderError:
    return ProviderError("fatal", f"The model refused: {headline(why, 400).rstrip('.')}. Reword it or switch model.")


def check_ending(reason: str) -> None:
    """Raises where the reason that a host gives for a reply's end means that it is no answer."""
    if reason.startswith(("content_filter", "sensitive", "safety", "prohibited", "recitation", "blocklist", "spii")):
        raise refusal("its content filter blocked the reply")
    if "context" in reason or reason == "model_length":
        raise ProviderError("overflow", "The model's context window filled up during its reply.")
    if reason in ("error", "network_error", "insufficient_system_resource", "abort") or "malformed" in reason:
        raise ProviderError("transient", f"The provider broke off its reply ({reason}).")


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> ProviderError:
    """`status` is None for an error inside a stream."""
    body = body[0] if isinstance(body, list) and body else body
    body = body.get("error") or body if isinstance(body, dict) else body
    if status is None and isinstance(body, dict) and body.get("code") in range(400, 600):
        status = body["code"]
    reason = headline(_reason(body), 600).rstrip(".") + (f" (HTTP {status})." if status else ".")
    if isinstance(body, dict):  # the model's own words say nothing about the fault
        body = {name: value for name, value in body.items() if name != "failed_generation"}
    words = json.dumps(body, default=str)[:4000].lower()
    wait = _wait(headers or {}, words)
    kind: FailureKind
    if BLOCKED.search(words):
        return ProviderError("blocked", f"{reason} The provider's safety system stopped this, so it is not sent again.")
    if MISFORMED.search(words):  # the fault is in one sample, whatever the status says
        return ProviderError("transient", reason)
    passing = status in (429, None) and bool(PER_MINUTE.search(words)) and not NOT_SOON.search(words)
    if status == 402 or (SPENT.search(words) and not passing):
        return ProviderError("quota", f"{reason} Add credit, wait for the quota, or switch model.", wait)
    throttled = status == 429 or passing or (status is None and bool(RATE_LIMIT.search(words)))
    if status in (401, 403) or BAD_KEY.search(words):
        return AccessError(reason, key=True)
    if status == 413 or (OVERFLOW.search(words) and (not throttled or "request too large" in words)):
        kind = "overflow"
    elif throttled or status in (408, 409, 425) or (status or 0) >= 500 or not (status or BAD_CONTENT.search(words)):
        if wait is not None and wait > LONGEST_WAIT:
            return ProviderError("quota", f"{reason} Go on in {math.ceil(wait / 60)} minutes, or switch model.", wait)
        kind = "transient"
    elif status not in (None, 400, 422) or NO_MODEL.search(words):
        return AccessError(reason, key=False)
    elif BAD_SETTING.search(words):
        return ProviderError("fatal", f"{reason} Check this model's settings in config.toml, or switch model.")
    else:
        kind = "rejected"
    return ProviderError(kind, reason, wait, throttled=throttled)


def failure_of(error: Exception, url: str, patience: float) -> ProviderError:
    """Whatever a request raised. `patience` is the seconds of silence that were allowed."""
    if isinstance(error, ProviderError):
        return error
    # The SDKs' errors have these attributes.
    response, body = getattr(error, "response", None), getattr(error, "body", None)
    if is_sign_in_fault(error):
        return AccessError(f"{headline(str(error), 300).rstrip('.')}.", key=True)
    if response is not None and response.status_code != 200:
        return classify(response.status_code, body, response.headers)
    if body:
        return classify(None, body)
    if fault := certificate_fault(error):
        return ProviderError("fatal", fault)
    behind = {type(one).__name__: one for one in reversed(causes(error))}
    if proxy := behind.get("ProxyError"):
        advice = "Check HTTPS_PROXY, ALL_PROXY and NO_PROXY."
        return ProviderError("transient", f"Cannot connect to {url} ({headline(str(proxy), 200)}). {advice}")
    if behind.keys() & {"ConnectError", "ConnectTimeout"}:
        return ProviderError("transient", f"Cannot connect to {url}. Check that the server is up and can be reached.")
    if behind.keys() & {"TimeoutError", "ReadTimeout", "WriteTimeout"}:
        return ProviderError("transient", f"The server was silent for {patience:g} s.")
    return ProviderError(
        "transient", f"The reply was broken off or garbled ({type(error.__cause__ or error).__name__})."
    )


def json_or_text(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()


def _reason(body: object) -> str:
    if not isinstance(body, dict):
        return str(body or "The server gave no reason")
    # OpenRouter keeps the real host's words apart from its own.
    inner = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else None
    return str(body.get("message") or body.get("detail") or body) + (f": {inner}" if inner else "")


def _wait(headers: Mapping[str, str], words: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    if date := parsedate_tz(headers.get("retry-after", "")):
        return max(0, mktime_tz(date) - time.time())
    told = re.search(r'(?:try again in |"retrydelay": ")(\d+(?:\.\d+)?)s', words)
    return float(told[1]) if told else None
