"""Every key of the app, in the groups that the help shows."""

from collections.abc import Sequence
from typing import Any

from textual.app import App
from textual.binding import Binding, BindingType

from sisyphus_tui.app.cockpit import Cockpit
from sisyphus_tui.app.composer import Composer
from sisyphus_tui.app.dialogs.board import BoardScreen
from sisyphus_tui.app.dialogs.dialog import Dialog
from sisyphus_tui.app.dialogs.form import Form
from sisyphus_tui.app.dialogs.picker import Picker
from sisyphus_tui.app.dialogs.sessions import SessionPicker
from sisyphus_tui.app.dialogs.undo import RewindDialog, UndoDialog
from sisyphus_tui.app.dialogs.viewer import TextViewer, Viewer
from sisyphus_tui.app.diff.reader import READING_KEYS
from sisyphus_tui.app.diff.screen import ACTING_KEYS
from sisyphus_tui.app.keys import with_ids
from sisyphus_tui.app.panels.asks import AsksPanel
from sisyphus_tui.app.panels.evidence import EvidencePanel
from sisyphus_tui.app.panels.git import GitPanel
from sisyphus_tui.app.panels.lanes import LanesPanel
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.panels.plan import PlanPanel
from sisyphus_tui.app.prompt import PromptBox
from sisyphus_tui.app.transcript import DocumentView


def key_groups(app: type[App[Any]]) -> dict[str, dict[str, Binding]]:
    groups: dict[str, Sequence[BindingType]] = {
        "Anywhere": [*Cockpit.BINDINGS, *app.BINDINGS],
        "Lanes": LanesPanel.BINDINGS,
        "Plan": PlanPanel.BINDINGS,
        "Evidence and git": [*EvidencePanel.BINDINGS, *GitPanel.BINDINGS],
        "Permissions and questions": AsksPanel.BINDINGS,
        "Any panel": Panel.BINDINGS,
        "Prompt": [*Composer.BINDINGS, *PromptBox.BINDINGS],
        "The diff": [*ACTING_KEYS, *READING_KEYS],
        "Full-size views": [*Viewer.BINDINGS, *TextViewer.BINDINGS, *DocumentView.BINDINGS],
        "Dialogs": [*Dialog.BINDINGS, *Picker.BINDINGS, *Form.BINDINGS, *UndoDialog.BINDINGS],
        "Sessions": SessionPicker.BINDINGS,
        "Board": BoardScreen.BINDINGS,
        "Rewind": RewindDialog.BINDINGS,
    }
    return {name: with_ids(bindings) for name, bindings in groups.items()}


def all_keys(app: type[App[Any]]) -> dict[str, Binding]:
    return {id: binding for group in key_groups(app).values() for id, binding in group.items()}
