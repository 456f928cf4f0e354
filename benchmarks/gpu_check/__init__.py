"""`make gpu-check`: every path that runs on a GPU, compared with the processor and timed beside plain PyTorch."""
