"""Decides from a server's error what can be done about it."""

import json
import math
import re
from collections.abc import Mapping

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.clouds import is_sign_in_fault
from sisyphus_agents.providers.network_faults import causes, certificate_fault
from sisyphus_agents.providers.waits import named_wait

LONGEST_WAIT = 60
LONGEST_WAIT_FOR_CREDIT = 120  # OpenRouter holds credit for each running request, and names two minutes
_NOT_IMPLEMENTED = (501, 505)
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
IN_FLIGHT = re.compile(r"in.flight")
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
NO_WORKSPACE = re.compile(r"anthropic-workspace-id")
# These two are searched in an error's code alone. Inside a stream, there is no status to judge by.
WRONG_PLACE = re.compile(r"data_residency|not_found_error")
LASTING_CODE = re.compile(rf"image|unsupported|validation|{WRONG_PLACE.pattern}")


class AccessError(ProviderError):
    """Its remedy depends on the provider's settings, which whoever sent the request adds."""

    def __init__(self, reason: str, *, key: bool) -> None:
        super().__init__("fatal", reason)
        self.key = key


class WorkspaceError(ProviderError):
    """A Claude key serves several workspaces, and the request names none of them."""

    def __init__(self, reason: str) -> None:
        super().__init__("fatal", reason)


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


class Complaint(Data, frozen=True):
    """A server's error, in the forms that it is judged by."""

    status: int | None  # None for an error inside a stream
    reason: str  # a sentence for the user
    words: str  # the whole body, as lower-case JSON
    code: str  # the body's code and type, in lower case
    wait: float | None
    forbids_retry: bool

    def says(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self.words) is not None

    @property
    def clears_soon(self) -> bool:
        """Whether it is about a limit that lifts by itself, even if it speaks of quota or credit."""
        if self.says(NOT_SOON):
            return False
        return self.says(IN_FLIGHT) or (self.status in (429, None) and self.says(PER_MINUTE))

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 or self.clears_soon or (self.status is None and self.says(RATE_LIMIT))


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> ProviderError:
    """`status` is None for an error inside a stream."""
    complaint = _complaint(status, body, headers or {})
    reason = complaint.reason
    if complaint.says(BLOCKED):
        return ProviderError("blocked", f"{reason} The provider's safety system stopped this, so it is not sent again.")
    if complaint.says(MISFORMED):  # the fault is in one sample, whatever the status says
        return ProviderError("transient", reason)
    if complaint.says(NO_WORKSPACE):
        return WorkspaceError(reason)
    if _is_spent(complaint):
        return ProviderError("quota", f"{reason} Add credit, wait for the quota, or switch model.", complaint.wait)
    if _is_bad_key(complaint):
        return AccessError(reason, key=True)
    if _is_overflow(complaint):
        return ProviderError("overflow", reason)
    if _may_pass(complaint):
        return _passing_failure(complaint)
    return _lasting_failure(complaint)


def _complaint(status: int | None, body: object, headers: Mapping[str, str]) -> Complaint:
    """Read a server's error, whether its body is an object, an object in a list, or text."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error") or body
    fields = body if isinstance(body, dict) else {}
    if status is None and fields.get("code") in range(400, 600):
        status = fields["code"]
    # The model's own words say nothing about the fault.
    judged = {name: value for name, value in fields.items() if name != "failed_generation"} or body
    words = json.dumps(judged, default=str)[:4000].lower()
    return Complaint(
        status=status,
        reason=headline(_reason(body), 600).rstrip(".") + (f" (HTTP {status})." if status else "."),
        words=words,
        code=f"{fields.get('code')} {fields.get('type')}".lower(),
        wait=named_wait(headers, words),
        forbids_retry=headers.get("x-should-retry") == "false",
    )


def _is_spent(complaint: Complaint) -> bool:
    names_a_time = complaint.wait is not None and not complaint.says(NOT_SOON)
    if complaint.clears_soon or names_a_time:
        return False
    return complaint.status == 402 or complaint.says(SPENT)


def _is_bad_key(complaint: Complaint) -> bool:
    is_forbidden = complaint.status == 403 or "permission_error" in complaint.code
    return complaint.status == 401 or complaint.says(BAD_KEY) or (is_forbidden and complaint.wait is None)


def _is_overflow(complaint: Complaint) -> bool:
    if complaint.status == 413:
        return True
    return complaint.says(OVERFLOW) and (not complaint.is_rate_limit or "request too large" in complaint.words)


def _may_pass(complaint: Complaint) -> bool:
    if complaint.is_rate_limit or complaint.wait is not None:
        return True
    if complaint.status is None:
        return not (complaint.says(BAD_CONTENT) or LASTING_CODE.search(complaint.code))
    if complaint.forbids_retry or complaint.status in _NOT_IMPLEMENTED:
        return False
    return complaint.status in (408, 409, 425) or complaint.status >= 500


def _passing_failure(complaint: Complaint) -> ProviderError:
    wait = complaint.wait
    longest = LONGEST_WAIT_FOR_CREDIT if complaint.says(IN_FLIGHT) else LONGEST_WAIT
    if wait is not None and wait > longest:
        advice = f"Go on in {math.ceil(wait / 60)} minutes, or switch model."
        return ProviderError("quota", f"{complaint.reason} {advice}", wait)
    return ProviderError("transient", complaint.reason, wait, throttled=complaint.is_rate_limit)


def _lasting_failure(complaint: Complaint) -> ProviderError:
    if complaint.status not in (None, 400, 422) or complaint.says(NO_MODEL) or WRONG_PLACE.search(complaint.code):
        return AccessError(complaint.reason, key=False)
    if complaint.says(BAD_SETTING):
        advice = "Check this model's settings in config.toml, or switch model."
        return ProviderError("fatal", f"{complaint.reason} {advice}")
    return ProviderError("rejected", complaint.reason)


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
    behind = {type(cause).__name__: cause for cause in reversed(causes(error))}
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
