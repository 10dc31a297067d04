"""Task runners. Each is one module that reads its file; `choice.py` weighs their tasks against a guess."""
