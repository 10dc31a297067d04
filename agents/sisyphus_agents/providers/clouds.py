"""The SDKs' own clients for Bedrock, Vertex and Azure. Without a key, each finds the cloud's usual sign-in."""

import asyncio
import importlib
import os
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from sisyphus_agents.config.schema import Provider
from sisyphus_agents.protocol.errors import UsageError

AZURE_VERSION = "2025-04-01-preview"
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_AZURE_SCOPES = {"anthropic": "https://ai.azure.com/.default", "openai": "https://cognitiveservices.azure.com/.default"}


def client_class(sdk: Any, provider: Provider, key: str | None) -> Callable[..., Any]:
    """Return the SDK's client class for the provider's cloud, with its address and sign-in filled in. Blocks."""
    signed_in = {"bedrock": _bedrock, "vertex": _vertex, "azure": _azure}[provider.cloud or ""]
    return signed_in(sdk, provider, key)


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
