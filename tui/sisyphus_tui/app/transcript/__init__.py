"""Lazy, searchable views of transcripts and long texts."""

from sisyphus_tui.app.transcript.views import DocumentView, TranscriptView

__all__ = ["DocumentView", "TranscriptView"]
