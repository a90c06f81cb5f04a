"""Online track finding for a straw-tube tracker, on the operators and a few kernels of its own."""
