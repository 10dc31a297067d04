"""Textual calls methods by their names, so a name alone can make one a handler."""

import ast
import importlib
import inspect
import pkgutil
import re
import string

from textual.message_pump import MessagePump
from textual.screen import Screen

import sisyphus_tui.app
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.sessions import SessionPicker
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.dialogs.viewer import AgentViewer, TextViewer, ViewerText
from sisyphus_tui.app.panels.job_viewer import JobViewer
from sisyphus_tui.app.textual_private import FirstScreen
from support.screens import BUSY, EVIDENCE, staged

PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " éж第"


def widget_classes():
    for found in pkgutil.walk_packages(sisyphus_tui.app.__path__, "sisyphus_tui.app."):
        for _, one in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            if one.__module__ == found.name and issubclass(one, MessagePump):
                yield one


def test_no_name_is_a_handler_by_accident():
    magic = re.compile(r"_?(key|validate|compute)_|_(on|watch|action)_")
    for widget in widget_classes():
        nodes = ast.walk(ast.parse(inspect.getsource(widget)))
        assigned = [node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
        new = [name for name in vars(widget) if widget is not FirstScreen or name not in vars(Screen)]
        assert not [name for name in (*new, *assigned) if magic.match(name)], widget
        assert not [name for name in assigned if name.startswith(("on_", "watch_", "action_"))], widget


async def test_every_printable_key_in_every_focusable_widget(launch, monkeypatch, caplog):
    question = ev.Asked(1, "main", "question", "Which lock?", options=("A thread lock", "A file lock"))
    async with staged(launch, monkeypatch, (100, 24), *BUSY, ev.EvidenceChanged(EVIDENCE), question) as terminal:
        app, tried = terminal.app, set()

        async def press_all(widget):
            screen = widget.screen
            tried.add(type(widget))
            for character in PRINTABLE:
                screen.set_focus(widget)
                terminal.burst(character)
                await terminal.handled()
                while app.screen is not screen:  # the key opened a dialog
                    await app.pop_screen()
                assert app.is_running and not app.return_code

        await terminal.see("Which lock?")
        for widget in app.cockpit.focus_chain:
            await press_all(widget)
        for dialog in (
            Form("Why?", Field(), Field(secret=True)),
            Picker("Fruit", [Item("a", "Quince")]),
            SessionPicker(terminal.ctx, []),
            Sheet("Help", lambda _: []),
            TextViewer("Diff", ViewerText("a line")),
            AgentViewer(terminal.ctx, terminal.view.lanes["explore-1"]),
            JobViewer(terminal.ctx, JobInfo("job-1", "main", "npm start")),
        ):
            await app.push_screen(dialog)
            await terminal.settle()
            for widget in dialog.focus_chain:
                await press_all(widget)
            await app.pop_screen()
        focusable = [widget for widget in widget_classes() if getattr(widget, "can_focus", False)]
        assert not [widget for widget in focusable if not any(issubclass(one, widget) for one in tried)]
        assert not [record for record in caplog.records if record.name.startswith("sisyphus_tui")]
