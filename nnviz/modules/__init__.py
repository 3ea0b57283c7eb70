"""The torch.nn mirror: Module, options, layers, traces, hooks and the save format."""
