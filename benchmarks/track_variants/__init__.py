"""Other published ways to run the track finder's hit association. Each gives the example's result."""
