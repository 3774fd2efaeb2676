"""What every estimator stands on: base classes, input, compilation, threads and `fold`."""
