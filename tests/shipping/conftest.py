from support.dock import dock

__all__ = ["dock"]
