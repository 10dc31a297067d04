"""The prompt's keys."""

from textual.binding import Binding, BindingType

BINDINGS: list[BindingType] = [
    Binding(keys, action, description, show=False, id=f"prompt.{name}")
    for name, keys, action, description in (
        ("send", "enter", "send", "Send"),
        ("newline", "ctrl+j,shift+enter", "newline", "New line"),
        ("complete", "tab", "complete", "Complete"),
        ("dismiss", "escape", "dismiss", "Close the list, or drop the selection"),
        ("up", "up", "vertical(-1)", "Line above, or earlier prompt"),
        ("down", "down", "vertical(1)", "Line below, or later prompt"),
        ("search", "ctrl+r", "search", "Search the history"),
        ("editor", "ctrl+g", "editor", "Open in your editor"),
        ("left", "left,ctrl+b", "move('character', -1)", "Character left"),
        ("right", "right,ctrl+f", "move('character', 1)", "Character right"),
        ("word_left", "alt+b,ctrl+left,alt+left", "move('word', -1)", "Word left"),
        ("word_right", "alt+f,ctrl+right,alt+right", "move('word', 1)", "Word right"),
        ("start", "ctrl+a,home", "move('line', -1)", "Start of line"),
        ("end", "ctrl+e,end", "move('line', 1)", "End of line"),
        ("select_left", "shift+left", "select('character', -1)", "Select left"),
        ("select_right", "shift+right", "select('character', 1)", "Select right"),
        ("select_word_left", "ctrl+shift+left,alt+shift+left", "select('word', -1)", "Select a word left"),
        ("select_word_right", "ctrl+shift+right,alt+shift+right", "select('word', 1)", "Select a word right"),
        ("select_to_start", "shift+home", "select('line', -1)", "Select to start of line"),
        ("select_to_end", "shift+end", "select('line', 1)", "Select to end of line"),
        ("select_up", "shift+up", "select_rows(-1)", "Select a line up"),
        ("select_down", "shift+down", "select_rows(1)", "Select a line down"),
        ("select_all", "alt+a", "select_all", "Select all"),
        ("cut", "ctrl+x", "cut", "Cut the selection to the clipboard"),
        ("paste_image", "ctrl+v,alt+v", "paste_image", "Attach the clipboard's image"),
        ("backspace", "backspace,shift+backspace", "delete('character', -1)", "Delete left"),
        ("delete", "delete,ctrl+d", "delete('character', 1)", "Delete right"),
        ("cut_word_left", "ctrl+w,alt+backspace,ctrl+backspace", "delete('field', -1)", "Cut word left"),
        ("cut_word_right", "alt+d", "delete('word', 1)", "Cut word right"),
        ("cut_to_start", "ctrl+u", "delete('line', -1)", "Cut to start of line"),
        ("cut_to_end", "ctrl+k", "delete('line', 1)", "Cut to end of line"),
        ("yank", "ctrl+y", "yank", "Put back what was cut"),
        ("undo", "ctrl+underscore,ctrl+shift+minus,ctrl+minus", "undo", "Undo an edit"),
    )
]
