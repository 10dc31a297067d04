"""The SDKs' own clients for Bedrock, Vertex and Azure. Without a key, each finds the cloud's usual sign-in."""

import asyncio
import importlib
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from sisyphus_agents.config.schema import Provider
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.providers.base import Json

if TYPE_CHECKING:
    import httpx2

AZURE_VERSION = "2025-04-01-preview"
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_AZURE_SCOPES = {"anthropic": "https://ai.azure.com/.default", "openai": "https://cognitiveservices.azure.com/.default"}


class Cloud:
    def __init__(self, provider: Provider, key: str | None, http: "httpx2.AsyncClient") -> None:
        """Blocks."""
        cloud = provider.cloud or ""
        self._provider, self._sdk = provider, _extra(provider.api.partition("-")[0], cloud)
        build = {"bedrock": _bedrock, "vertex": _vertex, "azure": _azure}[cloud](self._sdk, provider, key)
        options = {"open_telemetry": False} if provider.api == "anthropic" else {}
        self._client = build(max_retries=0, timeout=http.timeout, http_client=http, **options)
        # The SDKs add what they find in the environment to their headers. No public option takes *_CUSTOM_HEADERS out
        # without also taking out a cloud's signature of the same name.
        self._client._custom_headers = {}
        names = {name.title() for name in self._client.default_headers} - {"Authorization", "Api-Key", "X-Api-Key"}
        self._left_out = dict.fromkeys(names, self._sdk.Omit())
        self.url = str(self._client.base_url)

    async def open(
        self, stack: AsyncExitStack, body: Json, headers: dict[str, str]
    ) -> tuple["httpx2.Response", AsyncIterator[object] | None]:
        """The response, and its events where they are not server-sent ones."""
        # The body goes in whole, since hosts take fields that the SDKs' types lack.
        sent = self._left_out | headers
        opening = self._create()(model=body["model"], stream=True, extra_body=body, extra_headers=sent)
        response = await stack.enter_async_context(opening)
        if self._provider.cloud != "bedrock":
            return response.http_response, None
        return response.http_response, await stack.enter_async_context(
            await response.parse(to=self._sdk.AsyncStream[object])
        )

    def _create(self) -> Callable[..., Any]:
        """With stand-ins for the arguments that it insists on, which the body replaces."""
        match self._provider.api:
            case "anthropic":
                return partial(self._client.messages.with_streaming_response.create, messages=[], max_tokens=1)
            case "openai-chat":
                return partial(self._client.chat.completions.with_streaming_response.create, messages=[])
            case "openai-responses":
                return partial(self._client.responses.with_streaming_response.create)


def is_sign_in_fault(error: BaseException) -> bool:
    """Whether a cloud's library found no credentials, or had them refused."""
    if isinstance(error, RuntimeError):
        return str(error).startswith("Could not resolve")
    return type(error).__module__.startswith(("botocore.exceptions", "google.auth", "azure."))


def _bedrock(sdk: Any, provider: Provider, key: str | None) -> Callable[..., Any]:
    boto3 = _extra("boto3", "bedrock")  # it also decodes the stream
    if not (region := provider.region or os.environ.get("AWS_REGION") or boto3.Session().region_name):
        raise UsageError("Bedrock needs a region. Set `region` in the provider's table, or AWS_REGION.")
    return partial(sdk.AsyncAnthropicBedrock, api_key=key, aws_region=region, base_url=provider.base_url or None)


def _vertex(sdk: Any, provider: Provider, key: str | None) -> Callable[..., Any]:
    credentials, own_project = (None, None) if key else _extra("google.auth", "vertex").default([_GOOGLE_SCOPE])
    if not (project := provider.project or os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or own_project):
        raise UsageError("Vertex needs a project. Set `project` in the provider's table.")
    return partial(
        sdk.AsyncAnthropicVertex,
        access_token=key,
        credentials=credentials,
        project_id=project,
        region=provider.region or os.environ.get("CLOUD_ML_REGION") or "global",
        base_url=provider.base_url or None,
    )


def _azure(sdk: Any, provider: Provider, key: str | None) -> Callable[..., Any]:
    maker = provider.api.partition("-")[0]
    # The portal shows the resource's address with any of several paths.
    resource = re.sub(r"(?<!/)/(openai|anthropic)([/?].*)?$", "", provider.base_url.rstrip("/"))
    is_token = key is None or key.startswith("eyJ")  # Entra's tokens are JWTs, and a resource's keys never are
    login = {"azure_ad_token_provider": _entra(key, _AZURE_SCOPES[maker])} if is_token else {"api_key": key}
    if maker == "anthropic":
        return partial(sdk.AsyncAnthropicFoundry, base_url=f"{resource}/anthropic", **login)
    return partial(
        sdk.AsyncAzureOpenAI, azure_endpoint=resource, api_version=provider.api_version or AZURE_VERSION, **login
    )


def _entra(token: str | None, scope: str) -> Callable[[], str | Awaitable[str]]:
    if token:
        return lambda: token
    identity = _extra("azure.identity", "azure")
    return partial(asyncio.to_thread, identity.get_bearer_token_provider(identity.DefaultAzureCredential(), scope))


def _extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UsageError(f"This provider needs an extra. Install again, as sisyphus-tui[{extra}].") from None
